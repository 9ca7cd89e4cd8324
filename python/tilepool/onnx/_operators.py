"""All ops, by their names in ONNX's default domain."""

from . import _activations, _broadcasts, _conversions, _pools, _tensors

OPERATORS = {
    **_activations.OPERATORS,
    **_broadcasts.OPERATORS,
    **_conversions.OPERATORS,
    **_pools.OPERATORS,
    **_tensors.OPERATORS,
}
