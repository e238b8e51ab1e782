// Lets the agent touch the user's side of a part's folder without lending root's rights to whatever the user
// has put there, such as a symbolic link.
#pragma once

#include <fcntl.h>

#include "agent/shepherd/part_folder.hpp"
#include "core/process/account.hpp"
#include "core/process/files.hpp"

namespace tutti::agent {

// While this object lives, its thread has only the account's rights to files. The folder is reached through a
// descriptor that is opened first, because on a local cluster the account may be unable to enter the spool.
class UserFolderAccess {
 public:
  UserFolderAccess(const PartFolder& folder, const Account& account)
      : descriptor_(open_file(folder.path(), O_PATH)), folder_(descriptor_.path()), user_(account) {}

  const PartFolder* operator->() const { return &folder_; }

 private:
  Descriptor descriptor_;
  PartFolder folder_;
  ActingAs user_;
};

}  // namespace tutti::agent
