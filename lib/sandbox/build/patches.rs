//! The changes that QuickJS needs for `guest/engine.c`. Each must match exactly once, so a new
//! version of QuickJS cannot drop one unnoticed.

use wasmtime::{Result, ensure};

const PATCHES: &[(&str, &str)] = &[
    // A view of an array is an array.
    (
        "            return p->class_id == JS_CLASS_ARRAY;\n    } else {",
        "            return p->class_id == JS_CLASS_ARRAY || is_array_view(p);\n    } else {",
    ),
    // A spread copy of a view is a view.
    (
        "JS_CopyDataProperties(ctx, sp[-1 - (mask & 3)],",
        "spread(ctx, sp[-1 - (mask & 3)],",
    ),
    (
        "sp[-1 - ((mask >> 5) & 7)], 0))",
        "sp[-1 - ((mask >> 5) & 7)]))",
    ),
    // Garbage is collected before memory runs out.
    (
        "rt->malloc_state.malloc_size +\n            (rt->malloc_state.malloc_size >> 1);",
        "next_collection(rt->malloc_state.malloc_size);",
    ),
    // A small script writes to few pages.
    (
        "#define JS_REF_COUNT(p) (js_rc(p)->ref_count)",
        "#define JS_REF_COUNT(p) (*reference_count(p))",
    ),
    (
        "        head = &rt->arena_state.free_arena_list[block_size_idx];\n",
        "        void *young = nursery_allocate(block_size_idx);\n        if (young) return young;\n        \
         head = &rt->arena_state.free_arena_list[block_size_idx];\n",
    ),
    (
        "static void js_arena_free(JSRuntime *rt, void *ptr)\n{\n",
        "static void js_arena_free(JSRuntime *rt, void *ptr)\n{\n    \
         if (is_frozen(ptr) || nursery_free(ptr)) return;\n",
    ),
    // A script that computes offers its thread often.
    (
        "#define JS_INTERRUPT_COUNTER_INIT 10000",
        "#define JS_INTERRUPT_COUNTER_INIT 4000",
    ),
    // WebAssembly has no computed goto, and a plain switch is quicker than its imitation.
    ("#define DIRECT_DISPATCH  1", "#define DIRECT_DISPATCH  0"),
    // Sorting takes 16 bytes for each element, where it took up to 60.
    (
        "    int64_t pos;\n} ValueSlot;",
        "    uint32_t pos;\n} ValueSlot;",
    ),
    (
        "new_size = (array_size + (array_size >> 1) + 31) & ~15;",
        "new_size = len < 1 << 20 ? len : (array_size + (array_size >> 1) + 31) & ~15;",
    ),
    // `Math.max(...values)` works on a large answer.
    (
        "if (len > JS_MAX_LOCAL_VARS) {\n        // XXX: check for stack overflow?",
        "if (len > 1 << 20) {",
    ),
    (
        "(only %d allowed)\",\n                           JS_MAX_LOCAL_VARS);\n        return NULL;",
        "(only %d allowed)\", 1 << 20);\n        return NULL;",
    ),
    // JSON.parse keeps the digits of a long integer, as answers do.
    (
        "        val = s->token.u.num.val;\n        if (pr) {",
        "        val = keep_digits(ctx, s->token.u.num.val, s->token.ptr, s->buf_ptr);\n        if (pr) {",
    ),
    // A failed destructuring is reported where it is, not at the expression before it.
    (
        "        /* throw an exception if the value cannot be converted to an object */",
        "        emit_source_loc(s);",
    ),
    // Calling a tool that does not exist names the nearest one.
    (
        "(JSContext *ctx)\n{\n    return JS_ThrowTypeError(ctx, \"not a function\");",
        "(JSContext *ctx)\n{\n    return JS_ThrowTypeError(ctx, \"not a function%s\", call_hint);",
    ),
];

pub fn apply(mut source: String) -> Result<String> {
    for (old, new) in PATCHES {
        ensure!(
            source.matches(old).count() == 1,
            "quickjs.c must hold this exactly once:\n{old}"
        );
        source = source.replace(old, new);
    }
    Ok(source)
}
