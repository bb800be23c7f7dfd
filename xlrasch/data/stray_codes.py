"""Detection of entry errors and undeclared missing-data codes at the ends of each item's scale."""

import numpy as np

from xlrasch.core.arrays import BoolArray, FloatArray, IntArray, find_nonzero_bounds
from xlrasch.core.errors import RaschError
from xlrasch.data.categorical_matrix import CategoricalMatrix
from xlrasch.data.item_ranges import DeclaredRanges
from xlrasch.data.scale_inference import split_items_by_scale

COMMON_MISSING_CODES = (9, 99, 999)
# studies/stray_codes.py measures the error rates that these limits give.
_MAX_SHORT_SCALE_STEPS = 6
_MIN_SHORT_SCALE_ITEMS = 3
_MIN_EXPECTED_GAP_COUNT = 40
_MIN_EXPECTED_GAP_COUNT_BELOW_MISSING_CODE = 12
_MIN_EXPECTED_END_COUNT = 10
_MIN_EXPECTED_END_COUNT_OF_ONE_ITEM = 60  # one item's thresholds can be irregular
_DENSITY_SAMPLE_SIZE = 6
_MAX_RARE_COUNT = 2
_MAX_CLASS_SIZE = 50
_MAX_LONGER_SCALE_EXCESS = 2  # codes by which another scale can exceed a code and still explain it


def check_stray_codes(
    matrix: CategoricalMatrix,
    numbers: FloatArray,
    value_counts: IntArray,
    declared: DeclaredRanges,
    exempt_mask: BoolArray,
) -> None:
    """Raise RaschError for a code outside its items' scale. `numbers` is (values, items) or (values, 1)."""
    codes, counts = tabulate_codes(numbers, value_counts)
    if len(codes) < 3 and (len(codes) < 2 or codes[1] - codes[0] < 2):
        return
    body_counts = _remove_suspect_codes(codes, counts)
    scale_indices = split_items_by_scale(codes, body_counts, counts, np.log(1e4))
    member_masks = [scale_indices == index for index in range(scale_indices.max() + 1)]
    scale_codes = [codes[body_counts[:, mask].any(1)] for mask in member_masks]
    for scale_index, member_mask in enumerate(member_masks):
        other_scales = [each for index, each in enumerate(scale_codes) if index != scale_index and len(each)]
        checked_masks = ~declared.validated_mask
        if _is_binary_beside_long_scale(codes, counts[:, member_mask], other_scales):
            # One highest for all items, such as an essay's, says nothing about these.
            checked_masks[1] = np.isnan(declared.item_bounds[1]) & np.isnan(declared.bank_bounds[1])
        for option_name, end_index, find_strays in (
            ("highest", -1, _find_high_strays),
            ("lowest", 0, _find_low_strays),
        ):
            item_mask = member_mask & checked_masks[end_index] & counts.any(0) & ~exempt_mask
            if not item_mask.any():
                continue
            used_mask = counts[:, item_mask].any(1)
            used_codes, scale_counts = codes[used_mask], counts[used_mask][:, item_mask]
            candidate_scales = other_scales
            # The items of a scale are adjacent, so for one amid its scale, only a scale with that end counts.
            if _mark_enclosed_items(member_mask)[item_mask][scale_counts[end_index] > 0].all():
                candidate_scales = [each for each in other_scales if each[end_index] == used_codes[end_index]]
            if _has_individual_maxima(member_mask, counts):
                candidate_scales = [*other_scales, np.arange(3.0)]
            if (stray_mask := find_strays(used_codes, scale_counts, candidate_scales)).any():
                cell_mask = np.isin(numbers, used_codes[stray_mask]) & item_mask & (value_counts > 0)
                valid_codes = set(codes[counts[:, ~member_mask].any(1)].tolist())
                raise _build_error(matrix, cell_mask, option_name, used_codes, stray_mask, valid_codes)


def _has_individual_maxima(member_mask: BoolArray, counts: IntArray) -> bool:
    """Return whether a class's 0/1 items alternate with longer ones, so that a rare 2 can be a top mark."""
    has_small_sample = counts.sum(0).max() <= _MAX_CLASS_SIZE
    is_binary = np.median((counts[:, member_mask] > 0).sum(0)) <= 2
    return bool(
        has_small_sample and is_binary and (~member_mask).sum() > 1 and np.diff(member_mask).sum() > 1
    )


def _is_binary_beside_long_scale(codes: FloatArray, counts: IntArray, other_scales: list[FloatArray]) -> bool:
    return bool(
        counts.shape[1] > _MIN_SHORT_SCALE_ITEMS
        and counts[codes > 1].sum() <= _MAX_RARE_COUNT < counts[codes <= 1].sum() / 50
        and any(each[-1] > _MAX_LONGER_SCALE_EXCESS + 2 for each in other_scales)
    )


def tabulate_codes(numbers: FloatArray, value_counts: IntArray) -> tuple[FloatArray, IntArray]:
    """Return the ascending codes in use and their counts, of shape (codes, items)."""
    numbers = np.broadcast_to(numbers, value_counts.shape)
    value_indices, item_indices = np.nonzero((value_counts > 0) & ~np.isnan(numbers))
    codes, code_indices = np.unique(numbers[value_indices, item_indices], return_inverse=True)
    counts = np.zeros((len(codes), value_counts.shape[1]), np.int64)
    np.add.at(counts, (code_indices, item_indices), value_counts[value_indices, item_indices])
    return codes, counts


def _mark_enclosed_items(member_mask: BoolArray) -> BoolArray:
    """Return the mask of the members whose neighbors are members too, if there are enough to tell."""
    padded_mask = np.pad(member_mask, 1, constant_values=True)
    return member_mask & padded_mask[:-2] & padded_mask[2:] & (member_mask.sum() > _MIN_SHORT_SCALE_ITEMS)


def _mark_codes_above_gap(codes: FloatArray, used_mask: BoolArray) -> BoolArray:
    """Return a (codes, items) mask of each item's top codes that lie above unused ones."""
    column = codes[:, None]
    is_missing_code = np.isin(column, COMMON_MISSING_CODES)
    previous_codes = np.fmax.accumulate(np.where(used_mask, column, np.nan), axis=0)[:-1]
    gaps = column[1:] - previous_codes - 1
    ranks_from_top = used_mask[::-1].cumsum(0)[::-1]
    max_rank = 2 + (is_missing_code & used_mask & (ranks_from_top == 1)).any(0)
    first_mask = np.zeros_like(used_mask)
    first_mask[1:] = gaps >= 2 - is_missing_code[1:]
    return np.logical_or.accumulate(first_mask & used_mask & (ranks_from_top <= max_rank), axis=0)


def _remove_suspect_codes(codes: FloatArray, counts: IntArray) -> IntArray:
    """Return `counts` without the codes that would make an item with a stray code a scale of its own."""
    counts = counts * ~_mark_codes_above_gap(codes, counts > 0)
    response_counts = counts.sum(0)
    max_rare_counts = np.minimum(np.maximum(_MAX_RARE_COUNT, response_counts / 100), response_counts / 5)
    item_indices = np.arange(counts.shape[1])
    for end_indices in find_nonzero_bounds(counts > 0):
        counts[end_indices, item_indices] *= counts[end_indices, item_indices] > max_rare_counts
    return counts


def _find_high_strays(codes: FloatArray, counts: IntArray, other_scales: list[FloatArray]) -> BoolArray:
    totals = counts.sum(1)
    stray_mask = _mark_codes_above_gap(codes, totals[:, None] > 0)[:, 0]
    while stray_mask.any():
        if _is_gap_implausible(codes, totals, int(stray_mask.argmax()), counts.shape[1]):
            return stray_mask
        stray_mask[stray_mask.argmax()] = False
        stray_mask &= np.diff(codes, prepend=0) > 2
    is_code_elsewhere = any(0 <= each[-1] - codes[-1] <= _MAX_LONGER_SCALE_EXCESS for each in other_scales)
    if codes[:2].tolist() == [0, 1] and not is_code_elsewhere:
        rare_counts = counts[2:].sum(0)
        # Two such cells in one item are more likely a real category, as is one in an item that has no 0.
        is_isolated = rare_counts.max() == 1 and (counts[0, rare_counts > 0].all() or totals.sum() > 50)
        if is_isolated and rare_counts.sum() <= _MAX_RARE_COUNT:
            return codes > 1
    return (codes == codes[-1]) & _is_last_code_too_rare(counts, is_code_elsewhere)


def _find_low_strays(codes: FloatArray, counts: IntArray, other_scales: list[FloatArray]) -> BoolArray:
    """Only 0 can be a stray code at the lower end: 1 starts a scale, and a negative code is declared."""
    is_code_elsewhere = any(each[0] == 0 and each[-1] > 1 for each in other_scales)
    return (codes == 0) & (codes[0] == 0 and _is_last_code_too_rare(counts[::-1], is_code_elsewhere))


def _is_gap_implausible(codes: FloatArray, totals: IntArray, first_index: int, item_count: int) -> bool:
    """Return whether the unused codes below `codes[first_index]` separate it from the scale."""
    body_codes, body_totals = codes[:first_index], totals[:first_index]
    gap = codes[first_index] - body_codes[-1] - 1
    step_count = body_codes[-1] - body_codes[0]
    is_missing_code = codes[-1] in COMMON_MISSING_CODES
    if first_index == 1 < len(codes) - 1 and totals[1] > totals[2:].sum():  # a scale has at least two codes
        return False
    # Marks such as 0, 2, 5 skip codes throughout.
    if step_count >= len(body_codes) and totals.min() > _MAX_RARE_COUNT and not is_missing_code:
        return bool(gap > 2 * step_count)
    is_short_scale = step_count <= _MAX_SHORT_SCALE_STEPS and item_count >= _MIN_SHORT_SCALE_ITEMS
    # Rare codes beyond a thin tail at 5 or 6 can be the end of a 0-10 scale.
    is_tail = body_codes[0] == 0 and step_count > 4 and body_totals[-1] < body_totals.mean() / 2
    is_short_scale &= not is_tail or totals[first_index:].sum() > _MAX_RARE_COUNT
    if is_short_scale or gap > max(1.5 * (body_codes[-1] - min(body_codes[0], 1)), 2):
        return True
    # The number of responses that the gap would hold at the density of the top of the scale.
    top_totals = body_totals[::-1].cumsum()
    top_index = min(int(np.searchsorted(top_totals, _DENSITY_SAMPLE_SIZE)), len(top_totals) - 1)
    expected_count = gap * top_totals[top_index] / (body_codes[-1] - body_codes[-1 - top_index] + 1)
    limit = _MIN_EXPECTED_GAP_COUNT_BELOW_MISSING_CODE if is_missing_code else _MIN_EXPECTED_GAP_COUNT
    return bool(expected_count >= limit)


def _is_last_code_too_rare(counts: IntArray, is_code_elsewhere: bool) -> bool:
    """Return whether the last code's count is far below its log-concave extrapolation from the others.

    If another scale has the code, the items that contain it may belong there, so only they are evidence.
    """
    # One long item, such as an essay, has too irregular a distribution to extrapolate.
    if len(counts) < 3 or (
        counts.shape[1] < _MIN_SHORT_SCALE_ITEMS and len(counts) > _MAX_SHORT_SCALE_STEPS + 1
    ):
        return False
    if is_code_elsewhere and counts.shape[1] < _MIN_SHORT_SCALE_ITEMS:  # probably of that other scale
        return False
    counts = counts[:, counts[-1] > 0] if is_code_elsewhere else counts
    totals = counts.sum(1) + 0.5
    last_count = totals[-1] - 0.5
    ratio = min(totals[-2] / totals[-3], 1)
    curvature = 0.25
    if len(totals) > 3:
        ratio = min(
            ratio, np.sqrt(totals[-2] / totals[-4])
        )  # the longer trend, in case the last step is noise
        curvature = min(totals[-2] * totals[-4] / totals[-3] ** 2, 1)
    is_pooled = counts.shape[1] >= _MIN_SHORT_SCALE_ITEMS and not is_code_elsewhere
    limit = _MIN_EXPECTED_END_COUNT if is_pooled else _MIN_EXPECTED_END_COUNT_OF_ONE_ITEM
    return bool(totals[-2] * ratio * curvature >= limit * last_count**1.5)


def _build_error(
    matrix: CategoricalMatrix,
    cell_mask: BoolArray,
    option_name: str,
    codes: FloatArray,
    stray_mask: BoolArray,
    other_scale_codes: set[float],
) -> RaschError:
    stray_codes, other_codes = codes[stray_mask].tolist(), codes[~stray_mask]
    bound = stray_codes[-1] if option_name == "highest" else stray_codes[0]
    setting = f"{option_name}={bound:g}"
    remedy = f'set missing={",".join(f"{code:g}" for code in stray_codes)} if it means "no answer"'
    if other_scale_codes.intersection(stray_codes):  # the option missing would also remove valid scores
        remedy = 'clear it if it means "no answer"'
    if other_scale_codes:
        label = str(matrix.items[int(cell_mask.any(0).argmax())])
        setting = f"{option_name}={label if len(label) <= 24 else '<item>'}:{bound:g}"
    return matrix.build_cell_error(
        cell_mask,
        f"outside the other scores ({other_codes[0]:g} to {other_codes[-1]:g})",
        f"Correct it, {remedy}, or set {setting} if it is a score.",
    )
