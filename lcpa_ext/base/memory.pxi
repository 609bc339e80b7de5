# One thread's scratch memory: a stack of allocations, freed by setting `top` back to an earlier mark.

cdef extern from "base/platform.h" nogil:
    enum:
        LCPA_GUARDED
    void* allocate_aligned(size_t size)
    void free_aligned(void* memory)

cdef enum:
    LEAST_CHUNK = 1 << 20
    LARGE_CHUNK = 1 << 23  # from this size on, a spare chunk is kept for a request that fills most of it

cdef struct Chunk:
    Chunk* next
    size_t size

cdef struct Mark:
    Chunk* chunk
    size_t used

cdef struct Memory:
    Chunk first  # empty
    Mark top


cdef int out_of_memory() except -1 with gil:
    raise MemoryError()


cdef void free_chunks_after(Chunk* chunk) noexcept nogil:
    cdef Chunk* following
    while chunk.next != NULL:
        following = chunk.next.next
        free_aligned(chunk.next)
        chunk.next = following


cdef Chunk* unlink_spare(Chunk* chunk, size_t size) noexcept nogil:
    """Take the first chunk after `chunk` that suits the size out of the list; NULL if there is none."""
    cdef Chunk* spare
    while chunk.next != NULL:
        spare = chunk.next
        if size <= spare.size < max(size + size // 2, <size_t> LARGE_CHUNK):
            chunk.next = spare.next
            return spare
        chunk = spare
    return NULL


cdef Chunk* next_chunk(Chunk* chunk, size_t size) except NULL nogil:
    """Put a chunk of at least this size after `chunk`. A new large one replaces the spare ones."""
    cdef Chunk* found = NULL if LCPA_GUARDED else unlink_spare(chunk, size)
    if found == NULL:
        if LCPA_GUARDED or size > LEAST_CHUNK:
            free_chunks_after(chunk)
        else:
            size = LEAST_CHUNK
        found = <Chunk*> allocate_aligned(64 + size)
        if found == NULL:
            out_of_memory()
        found.size = size
    found.next = chunk.next
    chunk.next = found
    return found


cdef void* allocate(Memory* memory, size_t size) except NULL nogil:
    """Memory that is aligned for vectors."""
    cdef size_t offset = memory.top.used
    cdef Chunk* chunk = memory.top.chunk
    cdef size_t aligned = (size + 63) & ~(<size_t> 63)
    if LCPA_GUARDED or offset + aligned >= chunk.size:
        chunk = memory.top.chunk = next_chunk(chunk, size if LCPA_GUARDED else aligned + 64)
        offset = 0
    memory.top.used = offset + aligned
    return <char*> chunk + 64 + offset


cdef inline void release_all(Memory* memory) noexcept nogil:
    memory.top = Mark(&memory.first, 0)


cdef const void* address(array) except? NULL:
    cdef Py_buffer view
    if array is None:
        return NULL
    PyObject_GetBuffer(array, &view, PyBUF_SIMPLE)
    PyBuffer_Release(&view)
    return view.buf
