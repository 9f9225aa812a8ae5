/* What the snapshot holds is never freed, so that using it does not write to it.
 *
 * Every page that a run writes must be restored after it, and takes room in the processor's cache
 * that runs cannot share. Counting references alone would write to most of the snapshot. So all of
 * it shares one count, which stays far from zero, and the collector leaves it out. A script may still
 * change these objects; what it puts in them is held as by any root. */

/* Zero while the snapshot is being built, when QuickJS must count as usual. */
static uintptr_t frozen_end;
static int frozen_count = 1 << 30;

static inline bool is_frozen(const void *data) { return (uintptr_t)data < frozen_end; }

static inline int *reference_count(const void *data) {
    return is_frozen(data) ? &frozen_count : &js_rc(data)->ref_count;
}

/* realloc would give the old place of a large block to another. */
static void *reallocate(void *opaque, void *block, size_t size) {
    if (!is_frozen(block)) return realloc(block, size);
    void *copy = malloc(size);
    return copy ? memcpy(copy, block, min_uint32(size, malloc_usable_size(block))) : NULL;
}

static void freeze(JSRuntime *rt) {
    /* A new block among the frozen ones would share their count. So no room is left there. */
    void *top = sbrk(0), *volatile filler;
    do filler = malloc(1);
    while (filler < top);
    js_arena_init(rt);
    rt->mf.js_realloc = reallocate;

    struct list_head *link, *next;
    list_for_each_safe(link, next, &rt->gc_obj_list) init_list_head(link);
    init_list_head(&rt->gc_obj_list);
    frozen_end = (uintptr_t)top;
}
