// What `profile --sudo` has sudo run:  kernwright-as-user ENVIRONMENT_FILE PROGRAM ARGUMENT...
//
// sudo replaces the environment and makes everything that the program writes root's. This puts
// the user's environment back and becomes the user again, keeping only the capabilities that the
// driver asks for before it hands out counters. It gains nothing itself: it is not set-uid.
#include <grp.h>
#include <linux/capability.h>
#include <pwd.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <string>
#include <vector>

namespace {

constexpr int kCannotRun = 126;
constexpr std::array kWanted = {CAP_SYS_ADMIN, 38 /* CAP_PERFMON, which older headers lack */};

[[noreturn]] void fail(const std::string& action) {
  std::fprintf(stderr, "kernwright: cannot %s: %s\n", action.c_str(), std::strerror(errno));
  std::exit(kCannotRun);
}

// Ambient capabilities are the ones that survive exec. In a container, root may not have them.
void keep_wanted_capabilities() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> had{};
  std::array<__user_cap_data_struct, 2> kept{};
  if (syscall(SYS_capget, &header, had.data()) != 0) fail("read capabilities");
  for (const int capability : kWanted) {
    __user_cap_data_struct& word = kept[CAP_TO_INDEX(capability)];
    word.permitted |= had[CAP_TO_INDEX(capability)].permitted & CAP_TO_MASK(capability);
    word.effective = word.inheritable = word.permitted;
  }
  if (syscall(SYS_capset, &header, kept.data()) != 0) fail("set capabilities");
  for (const int capability : kWanted) prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, capability, 0, 0);
}

void become(uid_t user, gid_t fallback_group) {
  const passwd* account = getpwuid(user);
  const gid_t group = account != nullptr ? account->pw_gid : fallback_group;
  const int grouped = account != nullptr ? initgroups(account->pw_name, group) : setgroups(0, nullptr);
  if (grouped != 0 || prctl(PR_SET_KEEPCAPS, 1) != 0 || setgid(group) != 0 || setuid(user) != 0) {
    fail("become user " + std::to_string(user));
  }
  keep_wanted_capabilities();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3) {
    std::fputs("this is a part of `kernwright profile --sudo`\n", stderr);
    return kCannotRun;
  }
  struct stat owner{};
  std::ifstream file(argv[1]);
  if (!file || stat(argv[1], &owner) != 0) fail(std::string("read ") + argv[1]);
  std::vector<std::string> variables;
  for (std::string variable; std::getline(file, variable, '\0');) variables.push_back(variable);
  file.close();

  // A Jetson's driver wants root itself; there the agent hands its files back to the user.
  const bool on_jetson = access("/etc/nv_tegra_release", F_OK) == 0;
  if (geteuid() == 0 && owner.st_uid != 0 && !on_jetson) become(owner.st_uid, owner.st_gid);

  std::vector<char*> environment;
  for (std::string& variable : variables) environment.push_back(variable.data());
  environment.push_back(nullptr);
  environ = environment.data();
  execvp(argv[2], argv + 2);
  fail(std::string("run ") + argv[2]);
}
