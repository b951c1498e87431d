"""Disentanglement by feature reconstruction (Peng et al., §3.3), a second-stage method."""

from typing import Any, ClassVar, Self

from pydantic import Field, field_validator, model_validator

from poseface.methods.settings import NONE, SecondStageSettings
from poseface.models.settings import LossSettings
from poseface.plugins import one_of
from poseface.settings import Idle, Reads
from poseface.training.settings import TrainingSettings

_OWN = "reconstruction"
_GAMMAS = ("gamma_identity", "gamma_self", "gamma_cross", "gamma_pair")


class ReconstructionSettings(SecondStageSettings):
    """Equation 3. Its norms are sums over 512 features, so a γ of 1/512 weighs their mean as 1."""

    HEADS: ClassVar = {
        _OWN: f"{__name__}.head:Reconstruction",
        "whitening": "poseface.methods.whitening:Whitening",
    }
    SECTION: ClassVar = "reconstruction"

    method: str = "reconstruction"
    """The second-stage method: `reconstruction` (Peng et al.), `whitening` (within-class covariance
    normalisation), a subclass of `Head` as `module:name`, or `none` to leave the stage out. If it
    is searched, each trial has only the settings that its method uses."""
    gamma_identity: float = Field(1.0, ge=0)
    """The weight γ of the identity loss. With Adam, only the ratios between the γ weights
    matter."""
    gamma_self: float = Field(0.002, ge=0)
    """The weight γ of the self-reconstruction loss: the squared error, summed over features, of
    rebuilding a frontal face's features from its own identity and non-identity features."""
    gamma_cross: float = Field(0.002, ge=0)
    """The weight γ of the cross-reconstruction loss: the squared error, summed over features, of
    rebuilding a frontal face's features with the identity features of a non-frontal face of the
    same person."""
    gamma_pair: float = Field(0.0, ge=0)
    """The weight γ of the squared distance between the embeddings of a frontal and a non-frontal
    face of the same person. This is the L2 baseline in §5.4 of Peng et al."""
    alpha: float = Field(1.0, ge=0)
    """The strength of the `whitening` method. At 0, it only centres the embeddings."""

    @field_validator("method")
    @classmethod
    def _is_known_method(cls, name: str) -> str:
        return one_of(name, [*cls.HEADS, NONE])

    @model_validator(mode="after")
    def _has_a_loss(self) -> Self:
        if self.method == _OWN and not any(self.head_arguments().values()):
            raise ValueError("needs at least one γ above zero")
        return self

    def head_arguments(self) -> dict[str, Any]:
        if self.method == _OWN:
            return {name: getattr(self, name) for name in _GAMMAS}
        return {"alpha": self.alpha} if self.method == "whitening" else self.method_args

    def idle(self, reads: Reads) -> Idle:
        if self.method == "whitening":
            stepping = TrainingSettings.model_fields.keys() | {
                "patience",
                "fewest_steps",
                "sampled_people",
            }
            idle = dict.fromkeys([*stepping, *_GAMMAS], "whitening has a closed form")
            return idle | {"method_args": "whitening's own setting is alpha"}
        if self.method == _OWN:
            idle = {"method_args": "reconstruction's own settings are the γ weights"}
            weighs_identity = bool(self.gamma_identity)
        else:
            idle = dict.fromkeys(_GAMMAS, f"the method is {self.method}")
            weighs_identity = reads(self.head_class, "identity_loss")
        if not weighs_identity:
            idle |= dict.fromkeys(
                [*LossSettings.model_fields, "sampled_people"], "the identity loss has no weight"
            )
        return super().idle(reads) | idle | {"alpha": f"the method is {self.method}"}
