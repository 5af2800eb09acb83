"""A model of kind `sensors`, taken apart for scoring."""

from dataclasses import dataclass

import msgspec

from askance.core.arrays import Array
from askance.core.errors import AskanceError
from askance.core.model import Model, Network
from askance.core.sensors import patterns
from askance.core.sensors.expectation import GraphPredictor, Predictor
from askance.core.sensors.profile import Profile, Spans
from askance.core.sensors.statistics import STATISTICS

# Beside its weights, a model keeps the last frames that it learned from.
PAST_VALUES, PAST_TIMES = "past.values", "past.times"


@dataclass(frozen=True)
class SiteModel:
    profile: Profile
    spans: Spans
    zone: str | None
    predict: Predictor
    encode: patterns.Encode | None
    codes: Array  # (sensors, latent, capacity): the shapes in the training data
    peaks: Array  # (cycles, 2, statistics, sensors): of held-out frames

    @classmethod
    def of(cls, model: Model, encoder: Network) -> "SiteModel":
        profile, spec = Profile.of(model.arrays), model.card.spec
        if spec["statistics"] != [statistic.name for statistic in STATISTICS]:
            raise AskanceError("the model is calibrated for other statistics: upgrade askance")
        spans = msgspec.convert(spec["spans"], Spans)
        return cls(
            profile,
            spans,
            model.card.stream.zone,
            GraphPredictor(model.network, len(profile.centre), spans.steps),
            lambda shapes: encoder.run({patterns.INPUT: shapes})[0],
            model.arrays["codes"],
            model.arrays["peaks"],
        )
