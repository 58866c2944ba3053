// What all launches have in common.
#pragma once

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;
using i64 = long long;

constexpr u32 THREADS = 256;  // in every block
constexpr u32 WARP = 32;
constexpr u32 ALL_LANES = 0xffffffff;

// Every kernel has the same parameters, all of 64 bits because gorgonia.org/cu passes no other
// size: an Op, and then arguments of the kernel's own.
constexpr int SLOTS = 52;
