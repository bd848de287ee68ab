#pragma once

/* WIDTH elements, with no more alignment than one of them. */
#if CT_LANES > 1
typedef T VECTOR __attribute__((vector_size(CT_LANES * 4), aligned(sizeof(T))));
#else
typedef T VECTOR;
#endif
