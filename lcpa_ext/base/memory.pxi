# One thread's scratch memory: a stack of allocations, freed by setting `top` back to an earlier mark.

cdef extern from "base/platform.h" nogil:
    enum:
        LCPA_GUARDED
    void* allocate_aligned(size_t size)
    void free_aligned(void* memory)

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


cdef void* allocate(Memory* memory, size_t size) except NULL nogil:
    """Memory that is aligned for vectors."""
    cdef size_t offset = memory.top.used
    cdef Chunk* chunk = memory.top.chunk
    cdef size_t aligned = (size + 63) & ~(<size_t> 63)
    if LCPA_GUARDED or offset + aligned >= chunk.size:
        if LCPA_GUARDED or chunk.next == NULL or chunk.next.size <= aligned:
            free_chunks_after(chunk)
            size = size if LCPA_GUARDED else max(aligned + 64, <size_t> 1 << 20)
            chunk.next = <Chunk*> allocate_aligned(64 + size)
            if chunk.next == NULL:
                out_of_memory()
            chunk.next[0] = Chunk(NULL, size)
        chunk = memory.top.chunk = chunk.next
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
