#pragma once

/* The order of sorting, in which NaN comes last. */
HELPER int NAME(precedes)(T a, T b) { return IS_NAN(b) ? !IS_NAN(a) : a < b; }
