"""Products of ripple with many stored signs, in 8 bits: several times as fast as numpy's."""

import functools

import numpy as np
from numpy.typing import NDArray

from portero.engines import hub
from portero.engines.spectra import Floats


def products(ripple: Floats, signs: NDArray[np.int8]) -> Floats:
    """Every row of the first with every row of the second."""
    return session()(ripple=ripple[None], signs=signs)


@functools.cache
def session() -> hub.Session:
    return hub.Session(hub.built("products-1.onnx", _graph))


def _graph() -> bytes:
    from portero.engines.graph import FUSED, Graph  # onnx is slow to import

    graph, one = Graph(), np.array(1, np.float32)
    columns = graph.op("Transpose", graph.bytes_in("signs"), perm=[1, 0])
    product = graph.op("DynamicQuantizeMatMul", "ripple", columns, one, domain=FUSED)
    return graph.model("ripple", [1, "rows", "bins"], product)
