"""What a job needs in order to compile on a worker, which can read no data set."""

from dpdforge.model.capture import Capture
from dpdforge.model.model import Model
from dpdforge.model.setting import Setting


def setting_for(model: Model, capture: Capture) -> Setting:
    """Return the setting of `model`'s twins on `capture`, which is at their scale."""
    setting = Setting(capture.spec, capture.gain, capture.name, model.twin, model.unseen_twin)
    vars(setting)["capture"] = capture  # In place of the one that it would load by name.
    return setting
