// The pretend GPU behind the stand-ins. It counts launches and syncs, and logs what it is told to.
#pragma once

extern "C" {
// Fails from launch number STAND_IN_FAILING_LAUNCH on.
int device_launch();
int device_synchronize();
// Appends "event launches syncs" to the file STAND_IN_LOG.
int device_log(const char* event);
}
