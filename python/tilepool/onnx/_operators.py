"""All ops, by their names in ONNX's default domain."""

from . import _activations, _broadcasts, _conversions, _pads, _pools, _reductions, _shapes, _tensors

OPERATORS = {
    **_activations.OPERATORS,
    **_broadcasts.OPERATORS,
    **_conversions.OPERATORS,
    **_pads.OPERATORS,
    **_pools.OPERATORS,
    **_reductions.OPERATORS,
    **_shapes.OPERATORS,
    **_tensors.OPERATORS,
}
