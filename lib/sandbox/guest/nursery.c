/* Where the first small blocks of a run come from.
 *
 * Every page that a run writes must be restored after it. QuickJS has a separate arena for each
 * size; here blocks of all sizes lie side by side. A script that needs more goes on in the arenas,
 * which can give memory back. */

enum { NURSERY_BYTES = 48 << 10 };

static struct {
    uint8_t *start, *next, *end;
    void *freed[JS_ARENA_BLOCK_SIZE_COUNT]; /* each block holds the address of the next */
} nursery;

static void open_nursery(void) {
    nursery.start = nursery.next = malloc(NURSERY_BYTES);
    nursery.end = nursery.start + NURSERY_BYTES;
}

static inline void *nursery_allocate(int size_class) {
    void **freed = nursery.freed[size_class];
    if (freed) {
        nursery.freed[size_class] = *freed;
        return freed;
    }
    if (nursery.end - nursery.next < arena_block_sizes[size_class]) return NULL;
    JSMallocBlockHeader *block = (JSMallocBlockHeader *)nursery.next;
    nursery.next += arena_block_sizes[size_class];
    block->u.block_idx = 0; /* any but JS_ARENA_FREE_NIL, the mark of a large block */
    block->block_size_idx = size_class;
    return block->user_data;
}

/* False if the block is from elsewhere. */
static inline bool nursery_free(void *data) {
    if ((uintptr_t)data - (uintptr_t)nursery.start >= nursery.end - nursery.start) return false;
    int size_class = container_of(data, JSMallocBlockHeader, user_data)->block_size_idx;
    *(void **)data = nursery.freed[size_class];
    nursery.freed[size_class] = data;
    return true;
}
