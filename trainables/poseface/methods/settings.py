"""What the settings of every first-stage method, and of every second-stage one, have in common."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, Field

from poseface.models.settings import BackboneSettings, LossSettings
from poseface.plugins import is_plugin, one_of
from poseface.settings import LARGEST_BATCH, MOST_EPOCHS, Arguments, Idle, Reads
from poseface.training.settings import Epochs, TrainingSettings

NONE = "none"


class FirstStageSettings(TrainingSettings):
    NETWORK: ClassVar[str]
    """Its `Network`, as `module:name`."""
    SECTION: ClassVar[str]
    """Of a study file. It is also the kind of its stage."""
    MODEL: ClassVar[str]
    """What results call the model that it trains."""
    TITLE: ClassVar[str]
    NEEDS_CENTRES: ClassVar[bool] = False

    shift: float = Field(0.0, ge=0, le=0.5)
    """The largest random translation of a training image, as a fraction of its side."""
    augmentation: Annotated[str, AfterValidator(lambda name: one_of(name, [NONE]))] = NONE
    """Your own data augmentation, as `module:name`: a function or a class that maps a batch of
    training images in [-1, 1] to another batch. It runs after the flip and the translation, and
    does not change the labels."""
    augmentation_args: Arguments = Field(default_factory=dict)
    """Keyword arguments for the augmentation's function, or for its class's constructor."""
    freeze_batch_norm: bool = False
    """Whether to freeze the running statistics of batch normalisation during training."""

    @property
    def mirrors_at_random(self) -> bool:
        return False

    def scale_at(self, epoch: int) -> float:
        """The side of this epoch's training images, as a fraction of the backbone's input."""
        return 1

    @property
    def trains_the_body(self) -> bool:
        """If not, the backbone's body runs once on each image, and training takes its output."""
        return True

    def is_cached(self, backbone: BackboneSettings) -> bool:
        return backbone.frozen or not self.trains_the_body

    @property
    def most_steps(self) -> int | None:
        """In an epoch."""
        return None

    def for_probes(self, probe_px: int | None) -> Self:
        """With whatever follows from the side that probes are downsampled to."""
        return self

    def for_training(self) -> Self:
        """Without the settings that act only once it is over."""
        return self

    def labels_taught(self) -> dict[str, str]:
        """The weights of the terms that need labels, each with the kind of label."""
        return {}

    def loss_to_pass_on(self) -> LossSettings:
        """What `same` means in a second stage."""
        return self.identity_loss()

    def named_code(self) -> list[str]:
        return [*super().named_code(), self.NETWORK, *filter(is_plugin, [self.augmentation])]

    def idle_behind(self, backbone: BackboneSettings, reads: Reads) -> Idle:
        idle = self.idle(reads)
        if self.augmentation == NONE:
            idle["augmentation_args"] = "there is no augmentation"
        if self.is_cached(backbone):
            reason = "training takes the backbone's cached features, and no images"
            idle |= dict.fromkeys(("shift", "augmentation", "augmentation_args"), reason)
        return idle


class SecondStageSettings(TrainingSettings):
    HEADS: ClassVar[dict[str, str]] = {}
    """The built-in methods, each as `module:name`."""
    SECTION: ClassVar[str]
    """Of a study file. It is also what results call the model that it trains."""
    LOSSES: ClassVar[tuple[str, ...]] = ("same", *LossSettings.LOSSES)

    method: str = NONE
    method_args: Arguments = Field(default_factory=dict)
    """Keyword arguments for the constructor of your own `method`."""
    loss: str = "same"
    """The identity loss: `softmax`, `npair`, `supcon`, `triplet`, `arcface`, `cosface`, your own as
    `module:name`, or `same`. `same` is the first stage's loss, whose arguments, scale and margin
    become the defaults, except that it is `softmax` after fine-tuning with ArcFace, and `cosface`
    after adaptation."""
    epochs: int = Field(30, ge=0, le=MOST_EPOCHS)
    """The largest number of epochs. Early stopping may end training sooner. An epoch pairs each
    non-frontal face with a frontal face of the same person. With 0, the second stage is left
    out."""
    batch_size: int = Field(128, ge=1, le=LARGEST_BATCH)
    """The number of face pairs in each training step of each fold, summed over all workers."""
    learning_rate: float = Field(1e-4, gt=0)
    """The initial learning rate, or the rate at the end of the warm-up if there is one."""
    patience: Epochs = 5
    """The early-stopping patience. Training stops after this many epochs without a new best
    validation score, unless the score is rising again."""
    fewest_steps: int = Field(16, ge=1, le=10**6)
    """The smallest number of steps in an epoch. On small data, pairs are repeated to reach it, so
    that early stopping and pruning judge a head that has had time to learn."""
    sampled_people: Annotated[int, Field(ge=4096, le=10**9)] | Literal["all"] = 4096
    """If there are more training people than this, a built-in identity loss uses only the classes
    in the batch and a random sample of the others, as in Partial FC."""
    mirror: bool = True
    """Whether to use the features of the horizontally flipped image for a random half of the
    faces."""
    distant_peers: bool = True
    """Whether the non-frontal face of each training pair is downsampled like the probes. It applies
    only if `probe_px` is set."""

    @property
    def is_left_out(self) -> bool:
        return self.method == NONE or not self.epochs

    @property
    def head_class(self) -> str:
        return self.HEADS.get(self.method, self.method)

    def head_arguments(self) -> dict[str, Any]:
        return self.method_args

    def after(self, first: FirstStageSettings) -> "SecondStageSettings":
        """With the loss that `same` stands for."""
        if self.loss != "same":
            return self
        passed = first.loss_to_pass_on()
        own = self.model_dump(include={"loss_scale", "loss_margin"}, exclude_defaults=True)
        return self.with_(**dict(passed) | own | {"loss_args": passed.loss_args | self.loss_args})

    def named_code(self) -> list[str]:
        return [*super().named_code(), self.head_class]
