// The functions that apart.cc does not look into. The analysis of a port reads this too, to know what the
// pass can take apart.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace kw::optimizer {

struct Meeting {
  enum class Kind : std::uint8_t {
    mask_first,  // A warp call, which waits for the lanes that this argument names.
    mask_last,
    barrier,
    none,  // It concerns whichever lanes are running, and waits for no other.
  };

  std::string_view scope;
  std::string_view name;
  Kind kind;
};

inline constexpr auto kMeetings = std::to_array<Meeting>({
    {"kwr", "shuffle_from", Meeting::Kind::mask_last},
    {"kwr", "shuffle_up", Meeting::Kind::mask_last},
    {"kwr", "shuffle_down", Meeting::Kind::mask_last},
    {"kwr", "shuffle_xor", Meeting::Kind::mask_last},
    {"kwr", "warp_read", Meeting::Kind::mask_last},
    {"kwr", "warp_ballot", Meeting::Kind::mask_last},
    {"kwr", "warp_barrier", Meeting::Kind::mask_last},
    {"kwr", "reduce_lanes", Meeting::Kind::mask_first},
    {"", "kwr_match_any_sync", Meeting::Kind::mask_first},
    {"", "__syncthreads", Meeting::Kind::barrier},
    {"", "__syncthreads_count", Meeting::Kind::barrier},
    {"", "__syncthreads_and", Meeting::Kind::barrier},
    {"", "__syncthreads_or", Meeting::Kind::barrier},
    {"kwr", "active_lanes", Meeting::Kind::none},
    {"kwr", "one_lane_at_a_time", Meeting::Kind::none},
});

}  // namespace kw::optimizer
