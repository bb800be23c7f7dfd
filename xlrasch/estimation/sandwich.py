"""The sandwich covariance (Binder, 1983) of estimates from weighted subjects."""

import numpy as np

from xlrasch.core.arrays import FloatArray, IntArray, iter_row_chunks
from xlrasch.estimation.sample import EstimationSample
from xlrasch.model.item_model import ItemModel


def compute_sandwich_covariance(
    item_model: ItemModel | None,
    scores: IntArray,
    weights: FloatArray,
    row_indices: IntArray,
    expected_gradients: FloatArray,
    model_covariance: FloatArray,
) -> FloatArray:
    """A subject's gradient is its row of `expected_gradients`, less the sufficient statistics of `scores`.

    Any parameters beyond those of `item_model` come last. It is None if the items are no parameters.
    """
    gradient_products = np.zeros_like(model_covariance)
    for chunk in iter_row_chunks(len(scores), len(model_covariance) + scores.shape[1], 256):
        gradients = expected_gradients[row_indices[chunk]]
        if item_model is not None:
            indicators = (scores[chunk] == item_model.category_scores[:, None, None]).astype(float)
            gradients[:, : item_model.parameter_count] -= item_model.project_gradient(indicators)
        gradients *= weights[chunk, None]
        gradient_products += gradients.T @ gradients
    return model_covariance @ gradient_products @ model_covariance


def compute_weighted_covariance(
    sample: EstimationSample, probabilities: FloatArray, model_covariance: FloatArray
) -> FloatArray:
    """Return the sandwich of a joint or conditional fit. `probabilities` is (categories, strata, items)."""
    item_model, weights = sample.item_model, sample.subject_weights
    assert weights is not None
    gradients = item_model.project_gradient(probabilities)
    return compute_sandwich_covariance(
        item_model, sample.extract_scores(), weights, sample.stratum_indices, gradients, model_covariance
    )
