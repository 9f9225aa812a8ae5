/* QuickJS wants this header, which the wasi-libc beside it lacks. */
#include <stdlib.h>

size_t malloc_usable_size(void *pointer);
