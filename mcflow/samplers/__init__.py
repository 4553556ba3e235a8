"""Ways to simulate a model, and the one choice among them."""

from mcflow.contracts import NULL_DRAWS, Method, Needs, Sampler
from mcflow.errors import InputError
from mcflow.evidence import Normal
from mcflow.models.base import Model, Normals
from mcflow.models.candidates import Candidate
from mcflow.models.design import Design
from mcflow.models.mixture import Mixture
from mcflow.models.worst_case import WorstCase
from mcflow.pi0.base import Binned
from mcflow.samplers.binned import BinnedSampler, MixtureSampler
from mcflow.samplers.counts import MOST_TABULATED, CountSampler
from mcflow.samplers.leave_one_out import LeaveOneOutSampler
from mcflow.samplers.observations import ObservationSampler
from mcflow.samplers.plain import LevelSampler, PlainSampler
from mcflow.samplers.tail import TailSampler
from mcflow.samplers.tilted import TiltedSampler

MOST_DRAWN = 10**7
MOST_P_VALUES = 10**8


def choose(model: Model, method: Method, needs: Needs = frozenset()) -> Sampler:
    """The sampler of one cell. `needs` are those of the metrics."""
    if isinstance(model, Mixture):
        if isinstance(method.estimator, Binned):
            return BinnedSampler(model)
        if model.n > MOST_P_VALUES:
            raise InputError(
                f"n = {model.n}: above {MOST_P_VALUES:,} only histogram estimators can be simulated"
            )
        return MixtureSampler(model)
    if isinstance(model, WorstCase):
        return LevelSampler(model)
    if isinstance(model, Design) and model.is_observed_for(method):
        return ObservationSampler(model)
    if isinstance(model, Normals):
        if method.rule and (sampler := _shortcut(model, method, needs)):
            return sampler
        if (m := model.setting[0]) > MOST_DRAWN:
            raise InputError(
                f"m = {m:,} is past the limit of {MOST_DRAWN:,} for drawing every statistic;"
                ' sampler = "counts" serves step-up and step-down procedures at any m'
            )
    return PlainSampler(model)


def _shortcut(model: Normals, method: Method, needs: Needs) -> Sampler | None:
    """A paired difference needs both rules to see one sample, so it must serve them alike."""
    steps = [rule.procedure.steps for rule in method.rules if rule.procedure.steps]
    directions, is_z = {stepping.direction for stepping in steps}, isinstance(model.law, Normal)
    is_stepwise = is_z and len(steps) == len(method.rules)
    is_beyond_the_rest = isinstance(model, Candidate) and not (is_stepwise and directions == {"up"})
    if model.sampler == "tilted" or is_beyond_the_rest:
        return None if method.needs & NULL_DRAWS else TiltedSampler(model)
    if model.sampler == "statistics" or not is_stepwise:
        return None
    if model.sampler == "tail":
        return TailSampler(model) if directions == {"up"} else None
    m, is_auto = model.setting[0], model.sampler == "auto"
    if "rejected" in needs or (is_auto and m < 2 * model.counted_from):
        return None
    groups = model.groups
    if groups is None or (is_auto and m < model.counted_from * len(groups.sizes)):
        return None
    if m > MOST_TABULATED and not all(stepping.at_ranks for stepping in steps):
        raise InputError(
            f"past m = {MOST_TABULATED:,}, a procedure needs critical_value(k, m, alpha),"
            " since a table of all its critical values would not fit"
        )
    if model.sampler != "leave_one_out" or directions == {"down"}:
        return CountSampler.of(groups)
    return LeaveOneOutSampler.of(groups) if directions == {"up"} else None
