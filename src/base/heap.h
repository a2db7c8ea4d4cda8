#pragma once

namespace kw {

// For a command that will fill tens of megabytes: asks for the heap in huge pages, where the system
// has them. In a virtual machine a fault for each small page costs more than lexing that page.
void prefer_huge_pages();

}  // namespace kw
