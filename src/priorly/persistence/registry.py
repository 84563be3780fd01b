"""The models, by the names that the command uses."""

# Importing these defines the records that only older files hold.
import priorly.default_model.format_1.interactions
import priorly.default_model.format_1.trees  # noqa: F401
from priorly.default_model.spec import DefaultSpec
from priorly.models.classical import JointTable, Lda, Naive, Qda
from priorly.models.model import ModelSpec

SPECS: dict[str, type[ModelSpec]] = {
    spec.name: spec for spec in (DefaultSpec, Naive, JointTable, Lda, Qda)
}
DEFAULT = DefaultSpec.name
