// Which bytes a kernel reads and writes, and what it overwrites, learned while it runs for real.
//
// The probe is called before each access to global memory. It finds the page in a hash table, and sets one
// bit for each byte. Before a write it also keeps the old value, with no lock:
//
//   load the old value;  set the bit atomically;  if the bit was clear, keep what was loaded
//
// Every writer sets the bit before it writes, so the thread that finds it clear has loaded before any write.
// Afterwards, memory as it was is memory as it is, with the kept bytes put back.
#pragma once

namespace kw::agent {

struct AccessTable {
  static constexpr unsigned long long kPageBytes = 4096;
  static constexpr unsigned long long kMaskWords = kPageBytes / 32;

  unsigned long long slots;   // a power of two
  unsigned long long* pages;  // for each slot, the number of its page, or 0
  unsigned* read;             // kMaskWords for each slot
  unsigned* written;
  unsigned char* overwritten;  // kPageBytes for each slot
  unsigned is_full;
};

}  // namespace kw::agent
