cpdef plain(key)
cdef _plain_part(key)
