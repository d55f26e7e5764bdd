// Stands in, under g++, for the part of Vitis's header that a design uses.
#pragma once

#include <ap_int.h>

#define AXIS_ENABLE_LAST 0x10
#define AXIS_ENABLE_USER 0x40

namespace hls {

template <typename T, int SIGNALS, int USER_BITS = 0>
struct axis_data {
    static_assert(SIGNALS == AXIS_ENABLE_LAST && !USER_BITS, "only TLAST and TUSER are modelled");
    T data;
    ap_uint<1> last;
};

template <typename T, int USER_BITS>
struct axis_data<T, AXIS_ENABLE_LAST | AXIS_ENABLE_USER, USER_BITS> : axis_data<T, AXIS_ENABLE_LAST> {
    ap_uint<USER_BITS> user;
};

}  // namespace hls
