// Stands in, under g++, for the part of Vitis's header that a design uses.
#pragma once

namespace hls {

// A port with no handshake: every read gives what was last written.
template <typename T>
class ap_none {
public:
    void write(const T &value) { value_ = value; }
    const T &read() const { return value_; }

private:
    T value_;
};

}  // namespace hls
