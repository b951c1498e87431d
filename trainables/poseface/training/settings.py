"""The settings that every training shares. This module loads no torch, so planning stays quick."""

import math
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from poseface.models.settings import LossSettings
from poseface.plugins import is_plugin, one_of
from poseface.settings import LARGEST_BATCH, MOST_EPOCHS, Arguments, Idle, Reads, Settings

Precision = Literal["auto", "float32", "bfloat16", "float16"]
Epochs = Annotated[int, Field(ge=1, le=MOST_EPOCHS)]
BatchSize = Annotated[int, Field(ge=2, le=LARGEST_BATCH)]
Optimiser = Annotated[str, AfterValidator(lambda name: one_of(name, ("adam", "adamw", "sgd")))]
Schedule = Literal["step", "cosine", "linear", "constant"]


class Arithmetic(Settings):
    """How the training loop computes. Neither changes a result by more than rounding."""

    precision: Precision = "auto"
    """The floating-point precision of training. `auto` is mixed precision on devices that are fast
    at it, and otherwise `float32`."""
    compile: bool = False
    """Whether to use `torch.compile`, with CUDA graphs on a GPU. It takes up to a minute to start,
    needs a C++ compiler, and has not been tried on a GPU."""


class TermSettings(Settings):
    """A loss term of your own, which is added to the method's."""

    loss: Annotated[str, AfterValidator(lambda name: one_of(name, ()))]
    """The loss term, as `module:name`: a torch module class or a function. It receives the
    embeddings, the identity labels and the poses."""
    weight: float = Field(1.0, ge=0)
    """The weight of this loss term. At 0, the term is left out."""
    args: Arguments = Field(default_factory=dict)
    """Keyword arguments for the loss term's function, or for its class's constructor."""


class TrainingSettings(Arithmetic, LossSettings):
    """A method gives these its own defaults."""

    epochs: Epochs = 20
    """The number of passes over the training images."""
    batch_size: BatchSize = 128
    """The number of images in each training step, summed over all workers. The `npair`, `supcon`
    and `triplet` losses use P×K sampling (K images of each of P people), and round it down to a
    multiple of K."""
    optimiser: Optimiser = "adam"
    """The optimiser: `adam`, `adamw`, `sgd` with a momentum of 0.9, or an optimiser class as
    `module:name`."""
    optimiser_args: Arguments = Field(default_factory=dict)
    """Keyword arguments for the optimiser, such as `momentum` or `betas`."""
    learning_rate: float = Field(3e-4, gt=0)
    """The initial learning rate, or the rate at the end of the warm-up if there is one."""
    weight_decay: float = Field(0.0, ge=0)
    """The optimiser's weight decay."""
    max_grad_norm: Annotated[float, Field(gt=0)] | Literal["none"] = "none"
    """The threshold for gradient clipping: the gradient's norm is clipped to this value."""
    schedule: Schedule = "constant"
    """The learning-rate schedule: `step` decay, `cosine` or `linear` decay to zero, or
    `constant`."""
    warmup_epochs: float = Field(0.0, ge=0, le=MOST_EPOCHS)
    """The number of warm-up epochs, over which the learning rate rises linearly from zero."""
    decay: float = Field(0.25, gt=0, le=1)
    """With the `step` schedule, the factor that multiplies the learning rate every `decay_epochs`
    epochs."""
    decay_epochs: Epochs = 5
    """With the `step` schedule, the number of epochs between drops in the learning rate."""
    terms: dict[Annotated[str, Field(pattern=r"^[A-Za-z]\w{0,39}$")], TermSettings] = Field(
        default_factory=dict
    )
    """Extra loss terms of your own. Each has a name of your choice, and its own `loss`, `weight`
    and `args`."""

    @property
    def optimiser_name(self) -> str:
        return self.optimiser

    @property
    def weighted_terms(self) -> dict[str, TermSettings]:
        return {name: term for name, term in sorted(self.terms.items()) if term.weight}

    def identity_loss(self) -> LossSettings:
        return self.part(LossSettings)

    def rate_factor(self, epoch: int, step: int, steps: int) -> float:
        """Of the learning rate. Epochs count from 1, and an epoch's steps from 0."""
        done, warmup = epoch - 1 + step / steps, self.warmup_epochs
        along = max(done - warmup, 0) / max(self.epochs - warmup, 1e-9)
        factors = {
            "step": self.decay ** ((epoch - 1) // self.decay_epochs),
            "cosine": (1 + math.cos(math.pi * along)) / 2,
            "linear": 1 - along,
        }
        return factors.get(self.schedule, 1) * (
            min((done + 1 / steps) / warmup, 1) if warmup else 1
        )

    def named_code(self) -> list[str]:
        own = [self.optimiser, *(term.loss for term in self.weighted_terms.values())]
        return [*super().named_code(), *filter(is_plugin, own)]

    def idle(self, reads: Reads) -> Idle:
        idle, drops = super().idle(reads), self.decay_epochs < self.epochs
        if self.schedule != "step":
            idle |= dict.fromkeys(("decay", "decay_epochs"), f"the schedule is {self.schedule}")
        elif not drops:
            idle["decay"] = "training ends before the learning rate first drops"
        elif self.decay == 1:
            idle["decay_epochs"] = "the decay is 1"
        for name in self.terms.keys() - self.weighted_terms.keys():
            idle |= {f"terms.{name}.{key}": "that term's weight is 0" for key in ("loss", "args")}
        return idle
