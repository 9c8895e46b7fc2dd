"""Bytecode to Numba's IR, with `:=` repaired.

Numba merges `$1 = f(); x = $1` into `x = f()`, as if `$1` had no other use. In `(x := f()) > 0` it has one, and the
function is then refused because `$1` has no type.
"""

from collections.abc import Callable
from typing import Any

from numba.core import bytecode, compiler_machinery, interpreter, ir, postproc, untyped_passes


class _Interpreter(interpreter.Interpreter):
    def _remove_unused_temporaries(self) -> None:
        block = self.current_block
        targets = [(each, each.target) for each in block.find_insts(ir.Assign)]
        super()._remove_unused_temporaries()
        used = {variable.name for each in block.body for variable in each.list_vars()}
        for merged, temporary in targets:
            if merged.target is not temporary and temporary.name in used:
                position = next(at for at, each in enumerate(block.body) if each is merged)
                block.body.insert(position + 1, ir.Assign(merged.target, temporary, merged.loc))
                self.definitions[temporary.name].append(merged.target)


def translated(function: Callable[..., Any]) -> ir.FunctionIR:
    identity = bytecode.FunctionIdentity.from_function(function)
    result = _Interpreter(identity).interpret(bytecode.ByteCode(identity))
    postproc.PostProcessor(result).run()
    return result


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class Translate(untyped_passes.TranslateByteCode):
    _name = "bsp_translate_bytecode"

    def run_pass(self, state: Any) -> bool:
        state.func_ir = _Interpreter(state.func_id).interpret(state.bc)
        return True
