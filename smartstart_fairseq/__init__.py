"""Smart-Start for fairseq. Importing the package registers its task, criterion and models."""

from typing import TYPE_CHECKING, Any

from .patches import apply_import_patches

apply_import_patches()

# fairseq does not scan a package that is already imported, so the registrations are imported here.
from .criterions.smartstart_criterion import (  # noqa: E402
    SmartStartCriterion,
    SmartStartCriterionConfig,
)
from .errors import SmartStartError  # noqa: E402
from .method.weighting_registry import Rotations, register_start_weighting  # noqa: E402
from .models import (  # noqa: E402, F401
    recurrently_stacked_transformer,
    relative_position_transformer,
    rotary_transformer,
)
from .optim import muon  # noqa: E402, F401
from .tasks import smartstart_task  # noqa: E402, F401

if TYPE_CHECKING:
    from .inference.glossary import Glossary
    from .inference.postprocessing import Translation
    from .inference.translator import Translator

__version__ = "0.2.0"
__all__ = [
    "Glossary",
    "Rotations",
    "SmartStartCriterion",
    "SmartStartCriterionConfig",
    "SmartStartError",
    "Translation",
    "Translator",
    "register_start_weighting",
]


def __getattr__(name: str) -> Any:
    # Imported on first use, since --user-dir must work without the text libraries.
    if name in __all__:
        from .inference import translator

        return getattr(translator, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
