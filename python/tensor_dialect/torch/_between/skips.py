"""The functions that Dynamo has given up for another backend.

A selection in a loop makes it mark the function's code, and no backend then gets that function,
not even with code that it has compiled before. So the marks are lifted during our calls. A plain
`torch.compile` in another thread may meanwhile trace such a function again, to the same end.
"""

import dis
import weakref
from types import CodeType
from typing import Any

from torch._C._dynamo import eval_frame
from torch._C._dynamo.eval_frame import _FrameAction, _FrameExecStrategy, set_code_exec_strategy
from torch._dynamo import trace_rules
from torch._dynamo.convert_frame import CatchErrorsWrapper, input_codes

SKIPPED = _FrameExecStrategy(_FrameAction.SKIP, _FrameAction.DEFAULT)
TRACED = _FrameExecStrategy(_FrameAction.DEFAULT, _FrameAction.DEFAULT)
# Only then are the marks of our own calls kept apart from these.
ISOLATES = hasattr(eval_frame, "get_eval_frame_isolate_recompiles_id")
# Dynamo forgets it, as it does the marks, in `torch.compiler.reset`.
WITNESS = compile("", "<tensor_dialect>", "exec")
marked: list["weakref.ref[CodeType]"] = []


def forget_after_reset() -> None:
    if WITNESS not in input_codes:
        marked.clear()
        input_codes.add(WITNESS)


def note(code: CodeType) -> None:
    has_loop = any(x.opname in ("FOR_ITER", "JUMP_BACKWARD") for x in dis.get_instructions(code))
    if has_loop and not trace_rules.check(code):
        forget_after_reset()
        if not any(reference() is code for reference in marked):
            marked.append(weakref.ref(code))


def lift_marks() -> list[CodeType]:
    if not marked:
        return []
    forget_after_reset()
    codes = [code for reference in marked if (code := reference())]
    for code in codes:
        set_code_exec_strategy(code, TRACED)
    return codes


def restore_marks(codes: list[CodeType]) -> None:
    for code in codes:
        set_code_exec_strategy(code, SKIPPED)


def note_outcome(wrapper: Any, result: Any, frame: Any) -> Any:
    strategy = result.frame_exec_strategy
    actions = strategy.cur_action, strategy.recursive_action
    is_mark = actions == (_FrameAction.SKIP, _FrameAction.DEFAULT)
    if is_mark and result.apply_to_code and eval_frame.get_eval_frame_isolate_recompiles_id() < 0:
        note(frame.f_code)
    return handle_outcome(wrapper, result, frame)


handle_outcome: Any = getattr(CatchErrorsWrapper, "_handle_skip", None)
if ISOLATES and handle_outcome:
    CatchErrorsWrapper._handle_skip = note_outcome
    # What it has met before this import, and has no code for.
    for seen in filter(None, (reference() for reference in list(input_codes.seen))):
        if not eval_frame._get_total_cache_entry_count(seen):
            note(seen)
