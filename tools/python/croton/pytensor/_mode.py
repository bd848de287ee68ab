"""The mode, and the few of PyTensor's rewrites that it runs."""

from __future__ import annotations

from typing import Any

from pytensor.compile.builders import SymbolicOp
from pytensor.compile.mode import Mode, optdb, register_linker, register_mode
from pytensor.compile.rewriting import rewrite_ofg_inner_graph
from pytensor.graph.rewriting.db import RewriteDatabaseQuery
from pytensor.scan.rewriting.inner_graph import rewrite_scan_inner_graph
from pytensor.tensor.optimize import rewrite_optimize_inner_graph

from croton.pytensor._gradients import StabilizeGradients
from croton.pytensor._linker import CrotonLinker

#: They use what PyTensor knows of a matrix's structure, which Croton cannot see.
_STRUCTURE = """
    cholesky_ldotlt cholesky_of_diag inv_to_solve inv_of_diag_to_diag_reciprocal
    psd_solve_to_chol_solve generic_solve_to_structured_form diagonal_solve_to_division
    dot_diag_to_elemwise det_of_triangular det_of_blockdiag det_of_kronecker
"""


def _rewrite_inner_graph(linker: Any, op: Any, node: Any, inner: Any, *, mode: Any) -> None:
    # PyTensor wrote the others itself.
    if not isinstance(op, SymbolicOp):
        mode.optimizer.rewrite(inner)


def register() -> Any:
    structure = optdb["stabilize"].query(RewriteDatabaseQuery(include=_STRUCTURE.split()))
    optdb.register("croton_structure", structure, position=1.4)
    optdb.register("croton_gradients", StabilizeGradients(), position=1.5)
    for dispatch in rewrite_ofg_inner_graph, rewrite_scan_inner_graph, rewrite_optimize_inner_graph:
        dispatch.register(CrotonLinker, _rewrite_inner_graph)
    # The first group stays empty, unless a caller such as PyMC asks for one of its rewrites.
    mode = Mode(
        CrotonLinker(),
        RewriteDatabaseQuery(include=["canonicalize_db", "croton_structure", "croton_gradients"]),
    )
    register_linker("croton", mode.linker)
    register_mode("CROTON", mode)
    return mode
