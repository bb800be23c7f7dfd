"""Existence of finite maximum likelihood estimates. Without them, divergence can pass for convergence.

For dichotomous items, they exist if and only if the graph of `step_graph` is strongly connected (Fischer,
1981). Here the test is applied to the steps of polytomous items, with a linear program for shared thresholds.
"""

import numpy as np

from xlrasch.core.arrays import BoolArray, IntArray, iter_row_chunks
from xlrasch.core.errors import RaschError
from xlrasch.data.item_groups import UNGROUPED
from xlrasch.data.score_strata import find_item_components
from xlrasch.estimation.existence_errors import (
    build_disconnection_error,
    build_separation_error,
    build_unbounded_gap_error,
)
from xlrasch.estimation.sample import EstimationSample
from xlrasch.estimation.step_graph import StepNodes, find_strong_component, select_root_node

_MAX_NODES = 12_000
_INITIAL_BATCH_SIZE = 256  # subjects; nearly always enough to make the graph strongly connected


def check_mle_existence(sample: EstimationSample) -> None:
    """Raise RaschError if `sample` has no unique finite maximum likelihood estimates."""
    nodes = StepNodes.from_sample(sample)
    node_count = len(nodes.item_indices)
    if node_count > _MAX_NODES:
        raise RaschError(
            f"The items have {node_count:,} steps between their categories; the limit is {_MAX_NODES:,}.",
            "Merge categories, or use fewer items.",
        )
    adjacency = _build_anchor_adjacency(sample, nodes)
    subject_indices = np.flatnonzero(sample.included_subject_mask)
    start = 0
    batch_size = _INITIAL_BATCH_SIZE
    while start < len(subject_indices):
        batch_indices = subject_indices[start : start + batch_size]
        scores = sample.responses.scores[batch_indices].compress(sample.included_item_mask, axis=1)
        for chunk in iter_row_chunks(len(scores), node_count, min_row_count=1024):
            failures = nodes.mark_failures(scores[chunk]).T.astype(np.float32)
            successes = nodes.mark_successes(scores[chunk]).astype(np.float32)
            adjacency |= failures @ successes > 0
        if _is_strongly_connected(adjacency, nodes):
            return
        start += batch_size
        batch_size *= 4
    # The nodes of a unit move together, so the graph with each unit contracted must be strongly connected.
    unit_start_indices = np.flatnonzero(np.diff(nodes.unit_indices, prepend=-1))
    unit_adjacency = np.logical_or.reduceat(adjacency, unit_start_indices, 0)
    unit_adjacency = np.logical_or.reduceat(unit_adjacency, unit_start_indices, 1)
    if not find_strong_component(unit_adjacency, select_root_node(unit_adjacency)).all():
        check_connectivity(sample)
        raise build_separation_error(sample, nodes, unit_adjacency)
    if len(node_indices := _find_unbounded_gap_nodes(adjacency, nodes)):
        raise build_unbounded_gap_error(sample, nodes, node_indices)


def check_connectivity(sample: EstimationSample) -> None:
    """Raise RaschError if the bipartite graph of subjects and items is disconnected.

    The anchors count as connected to each other.
    """
    if sample.item_model.component_indices is not None:
        return
    component_indices = find_item_components(
        sample.observed_mask, sample.anchored_mask[sample.included_item_mask]
    )
    if component_indices.any():
        item_masks = component_indices == np.arange(component_indices.max() + 1)[:, None]
        raise build_disconnection_error(
            sample, [(mask, sample.observed_mask[:, mask].any(1)) for mask in item_masks]
        )


def _build_anchor_adjacency(sample: EstimationSample, nodes: StepNodes) -> BoolArray:
    """Return a graph with edges in both directions between the nodes whose distance the constraint fixes."""
    adjacency = np.zeros((len(nodes.item_indices),) * 2, bool)
    if (component_indices := sample.item_model.component_indices) is not None:
        root_indices = np.unique(component_indices[nodes.item_indices], return_index=True)[1]
        adjacency[np.ix_(root_indices, root_indices)] = True
    if sample.anchors is None:
        return adjacency
    anchored_mask = sample.anchored_mask[sample.included_item_mask][nodes.item_indices]
    fixed_threshold_mask = sample.anchors.fixed_threshold_mask[sample.included_item_mask][nodes.item_indices]
    fixed_node_mask = anchored_mask & fixed_threshold_mask
    adjacency |= np.outer(fixed_node_mask, fixed_node_mask)
    for group_index in set(nodes.group_indices[anchored_mask].tolist()) - {UNGROUPED}:
        node_indices = np.flatnonzero(anchored_mask & (nodes.group_indices == group_index))
        lower_categories = nodes.lower_categories[node_indices]
        adjacency[np.ix_(node_indices, node_indices)] |= lower_categories[:, None] == lower_categories
    adjacency |= fixed_threshold_mask & (nodes.item_indices[:, None] == nodes.item_indices)
    return adjacency


def _is_strongly_connected(adjacency: BoolArray, nodes: StepNodes) -> bool:
    """Return whether the graph is strongly connected, given that a gap fixed in one item is fixed in all."""
    root_index = select_root_node(adjacency)
    upper_indices = nodes.gap_node_indices
    lower_indices = upper_indices - 1
    adjacency = adjacency.copy()
    adjacency[upper_indices, lower_indices] = True
    fixed_mask = np.zeros(len(upper_indices), bool)
    while not (component_mask := find_strong_component(adjacency, root_index)).all():
        fixed_gap_indices = nodes.gap_indices[component_mask[upper_indices] & component_mask[lower_indices]]
        newly_fixed_mask = np.isin(nodes.gap_indices, fixed_gap_indices) & ~fixed_mask
        if not newly_fixed_mask.any():
            return False
        adjacency[lower_indices[newly_fixed_mask], upper_indices[newly_fixed_mask]] = True
        fixed_mask |= newly_fixed_mask
    return True


def _find_unbounded_gap_nodes(adjacency: BoolArray, nodes: StepNodes) -> IntArray:
    """Return the indices of nodes above gaps that can grow without bound; empty if there are none.

    A linear program maximizes the sum of the gaps, capped at 1, subject to the edges. The optimum is 0 or 1.
    """
    from scipy.optimize import linprog
    from scipy.sparse import csr_array, vstack

    unit_count = int(nodes.unit_indices[-1]) + 1
    gap_count = int(nodes.gap_indices.max()) + 1
    # A node's position is its unit's position plus the gaps below it.
    column_indices = [[unit_index] for unit_index in nodes.unit_indices.tolist()]
    for node_index, gap_index in zip(nodes.gap_node_indices.tolist(), nodes.gap_indices.tolist()):
        column_indices[node_index] = [*column_indices[node_index - 1], unit_count + gap_index]
    row_offsets = np.cumsum([0, *map(len, column_indices)])
    positions = csr_array((np.ones(row_offsets[-1]), np.concatenate(column_indices), row_offsets))
    source_indices, target_indices = np.nonzero(adjacency)
    gap_sum_coefficients = np.repeat([0.0, 1.0], [unit_count, gap_count])
    solution = linprog(
        -gap_sum_coefficients,
        vstack([positions[target_indices] - positions[source_indices], csr_array([gap_sum_coefficients])]),
        np.append(np.zeros(len(source_indices)), 1),
        bounds=[(None, None)] * unit_count + [(0, None)] * gap_count,
    )
    if -solution.fun > 0.5:
        return nodes.gap_node_indices[solution.x[unit_count + nodes.gap_indices] > 1e-7]
    return np.empty(0, np.intp)
