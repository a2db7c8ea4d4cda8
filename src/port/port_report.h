#pragma once

#include <memory>

#include "model/report.h"
#include "port/job.h"

namespace kw::port {

std::shared_ptr<const Payload> make_payload(Options options, Results results, const Report& report);

}  // namespace kw::port
