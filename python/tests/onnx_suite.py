"""The cases of ONNX's own backend suite, from the installed package."""

import functools
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.loader import DATA_DIR, load_model_tests

import tilepool.onnx


class Case(NamedTuple):
    name: str
    model: onnx.ModelProto
    source: object

    @property
    def ops(self):
        return {node.op_type for node in self.model.graph.node}

    def data_sets(self):
        """Pairs of inputs and expected outputs."""
        if self.source.model_dir is None:
            return [(_arrays(given), _arrays(wanted)) for given, wanted in self.source.data_sets]
        folders = sorted(Path(self.source.model_dir).glob("test_data_set_*"))
        return [(_stored(folder, "input"), _stored(folder, "output")) for folder in folders]

    def check(self):
        prepared = tilepool.onnx.prepare(self.model)
        data_sets = self.data_sets()
        assert data_sets
        for inputs, expected in data_sets:
            for got, wanted in zip(prepared.run(inputs), expected, strict=True):
                assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
                if wanted.dtype.kind in "biu":
                    np.testing.assert_array_equal(got, wanted)
                else:
                    got, wanted = got.astype(np.float64), wanted.astype(np.float64)
                    np.testing.assert_allclose(got, wanted, self.source.rtol, self.source.atol)


def _arrays(tensors):
    return [
        numpy_helper.to_array(each) if isinstance(each, onnx.TensorProto) else np.asarray(each)
        for each in tensors
    ]


def _stored(folder, kind):
    count = len(list(folder.glob(f"{kind}_*.pb")))
    return _arrays(onnx.load_tensor(folder / f"{kind}_{place}.pb") for place in range(count))


@functools.cache
def cases(kind):
    """Newer releases make the node cases at import, and have no models from PyTorch."""
    if kind != "node" and not Path(DATA_DIR, kind).exists():
        return []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        sources = sorted(load_model_tests(kind=kind), key=lambda source: source.name)
    return [
        Case(each.name, each.model or onnx.load(Path(each.model_dir, "model.onnx")), each)
        for each in sources
    ]
