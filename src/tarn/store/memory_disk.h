#pragma once

// A disk for unit tests, which can fail and lose power.

#include <algorithm>
#include <functional>
#include <map>
#include <stdexcept>

#include "tarn/base/mutex.h"
#include "tarn/base/random.h"
#include "tarn/store/disk.h"

namespace tarn {

class MemoryDisk final : public Disk {
 public:
  /// Asked before each change, with "write", "sync", "sync-directory", "create", "rename", "link"
  /// or "remove". True fails it. A failed write is half done, and a failed sync forgets which
  /// bytes were waiting, as Linux does.
  using Fault = std::function<bool(std::string_view action, const std::string& path)>;

  /// Null ends the faults.
  void FailWhen(Fault fault) {
    const MutexLock lock(mutex_);
    fault_ = std::move(fault);
  }

  /// A file for which this is true reports its syncs done, and does nothing.
  std::function<bool(const std::string& path)> skips_sync;

  /// What it claims. It has no limit.
  uint64_t free_bytes = uint64_t{1} << 40;

  /// Forgets the directory changes and the writes that were not synced. Given `random`, it keeps
  /// the changes of some directories, and the start or the end of each write.
  void CutPower(Random* random = nullptr) {
    const MutexLock lock(mutex_);
    Revert(*root_, random);
  }

  /// With all that this one holds now, synced or not.
  std::unique_ptr<MemoryDisk> Copy() {
    const MutexLock lock(mutex_);
    auto copy = std::make_unique<MemoryDisk>();
    std::map<const Node*, std::shared_ptr<Node>> copies;
    *copy->root_ = *CopyOf(*root_, copies);
    return copy;
  }

  Result<std::shared_ptr<File>> Open(const std::string& path, Mode mode) override {
    const MutexLock lock(mutex_);
    if (mode == Mode::kReplace && !Find(path).ok()) {
      ARROW_RETURN_NOT_OK(Add("create", path, std::make_shared<Node>()));
    }
    ARROW_ASSIGN_OR_RAISE(auto node, Find(path));
    if (mode == Mode::kReplace) node->bytes.clear();
    return std::make_shared<Handle>(*this, path, std::move(node));
  }

  Result<FileInfo> Stat(const std::string& path) override {
    const MutexLock lock(mutex_);
    ARROW_ASSIGN_OR_RAISE(const auto node, Find(path));
    return FileInfo{
        node->is_directory, node->bytes.size(), {0, reinterpret_cast<uintptr_t>(node.get())}};
  }

  Result<uint64_t> FreeBytes(const std::string&) override { return free_bytes; }

  Result<std::vector<std::string>> List(const std::string& directory) override {
    const MutexLock lock(mutex_);
    ARROW_ASSIGN_OR_RAISE(const auto node, Find(directory));
    std::vector<std::string> names;
    for (const auto& [name, child] : node->children) names.push_back(name);
    return names;
  }

  Status MakeDirectory(const std::string& path) override {
    const MutexLock lock(mutex_);
    return Add("create", path, std::make_shared<Node>(Node{.is_directory = true}));
  }

  Status SyncDirectory(const std::string& path) override {
    const MutexLock lock(mutex_);
    ARROW_RETURN_NOT_OK(Attempt("sync-directory", path));
    ARROW_ASSIGN_OR_RAISE(const auto node, Find(path));
    node->synced_children = node->children;
    return Status::OK();
  }

  Status Remove(const std::string& path) override {
    const MutexLock lock(mutex_);
    ARROW_RETURN_NOT_OK(Attempt("remove", path));
    ARROW_RETURN_NOT_OK(Find(path));
    (*Find(ParentOf(path)))->children.erase(NameOf(path));
    return Status::OK();
  }

  Status Rename(const std::string& from, const std::string& to) override {
    const MutexLock lock(mutex_);
    ARROW_RETURN_NOT_OK(Attempt("rename", to));
    ARROW_ASSIGN_OR_RAISE(auto node, Find(from));
    ARROW_ASSIGN_OR_RAISE(const auto parent, Find(ParentOf(to)));
    (*Find(ParentOf(from)))->children.erase(NameOf(from));
    parent->children[NameOf(to)] = std::move(node);
    return Status::OK();
  }

  Status Link(const std::string& from, const std::string& to) override {
    const MutexLock lock(mutex_);
    ARROW_ASSIGN_OR_RAISE(auto node, Find(from));
    return Add("link", to, std::move(node));
  }

  Result<std::shared_ptr<File>> Lock(const std::string& path) override {
    return Open(path, Mode::kReplace);
  }

 private:
  struct Node {
    bool is_directory = false;
    std::string bytes, synced_bytes;
    std::vector<std::pair<size_t, size_t>> unsynced;  ///< Position and size of each write.
    std::map<std::string, std::shared_ptr<Node>> children, synced_children;

    void Persist(size_t position, size_t size) {
      if (position >= bytes.size()) return;
      const std::string part = bytes.substr(position, size);
      synced_bytes.resize(std::max(synced_bytes.size(), position + part.size()));
      synced_bytes.replace(position, part.size(), part);
    }
  };

  class Handle final : public File {
   public:
    Handle(MemoryDisk& disk, std::string path, std::shared_ptr<Node> node)
        : disk_(disk), path_(std::move(path)), node_(std::move(node)) {}

    Result<size_t> ReadAt(uint64_t position, std::span<char> out) override {
      const MutexLock lock(disk_.mutex_);
      if (position >= node_->bytes.size()) return 0;
      return node_->bytes.copy(out.data(), out.size(), position);
    }

    Status WriteAt(uint64_t position, std::span<const std::string_view> parts) override {
      const MutexLock lock(disk_.mutex_);
      std::string all;
      for (const std::string_view part : parts) all += part;
      const Status status = disk_.Attempt("write", path_);
      if (!status.ok()) all.resize(all.size() / 2);
      node_->bytes.resize(std::max(node_->bytes.size(), position + all.size()));
      node_->bytes.replace(position, all.size(), all);
      node_->unsynced.emplace_back(position, all.size());
      return status;
    }

    /// Each sector is a write of its own, so a power cut keeps any of them.
    Status WriteBlocks(uint64_t position, std::span<const std::string_view> parts) override {
      constexpr size_t kSectorBytes = 512;
      for (const std::string_view part : parts) {
        const auto address = reinterpret_cast<uintptr_t>(std::to_address(part.begin()));
        if (!part.empty() && (position | address | part.size()) % kBlockBytes != 0)
          throw std::logic_error("a direct write is not aligned");
      }
      const MutexLock lock(disk_.mutex_);
      Status status = WriteAt(position, parts);
      const size_t size = node_->unsynced.back().second;
      node_->unsynced.pop_back();
      for (size_t at = 0; at < size; at += kSectorBytes)
        node_->unsynced.emplace_back(position + at, kSectorBytes);
      return status;
    }

    Result<uint64_t> Size() override {
      const MutexLock lock(disk_.mutex_);
      return node_->bytes.size();
    }

    Status Truncate(uint64_t size) override {
      const MutexLock lock(disk_.mutex_);
      node_->bytes.resize(size);
      return Status::OK();
    }

    Status Sync() override {
      const MutexLock lock(disk_.mutex_);
      if (disk_.skips_sync && disk_.skips_sync(path_)) return Status::OK();
      const Status status = disk_.Attempt("sync", path_);
      const auto writes = std::exchange(node_->unsynced, {});
      ARROW_RETURN_NOT_OK(status);
      for (const auto& [position, size] : writes) node_->Persist(position, size);
      node_->synced_bytes.resize(node_->bytes.size());
      return Status::OK();
    }

   private:
    MemoryDisk& disk_;
    const std::string path_;
    const std::shared_ptr<Node> node_;
  };

  static std::string NameOf(const std::string& path) { return path.substr(path.rfind('/') + 1); }

  static std::shared_ptr<Node> CopyOf(const Node& node,
                                      std::map<const Node*, std::shared_ptr<Node>>& copies) {
    std::shared_ptr<Node>& copy = copies[&node];
    if (copy != nullptr) return copy;
    copy = std::make_shared<Node>(node);
    for (auto* children : {&copy->children, &copy->synced_children}) {
      for (auto& [name, child] : *children) child = CopyOf(*child, copies);
    }
    return copy;
  }

  static void Revert(Node& node, Random* random) {
    for (const auto& [position, size] : std::exchange(node.unsynced, {})) {
      if (random == nullptr) continue;
      const size_t kept = random->Next() % 2 == 0 ? size : random->Next() % (size + 1);
      node.Persist(position + (random->Next() % 4 == 0 ? size - kept : 0), kept);
    }
    node.bytes = node.synced_bytes;
    if (random != nullptr && random->Next() % 3 == 0) node.synced_children = node.children;
    node.children = node.synced_children;
    for (const auto& [name, child] : node.children) Revert(*child, random);
  }

  Status Attempt(std::string_view action, const std::string& path) const REQUIRES(mutex_) {
    if (!fault_ || !fault_(action, path)) return Status::OK();
    return Error(Code::kStorage, "cannot {} {}: injected failure", action, path);
  }

  Result<std::shared_ptr<Node>> Find(const std::string& path) const {
    if (path == "/") return root_;
    ARROW_ASSIGN_OR_RAISE(const auto parent, Find(ParentOf(path)));
    const auto found = parent->children.find(NameOf(path));
    if (found == parent->children.end()) return Error(Code::kNotFound, "{} is missing", path);
    return found->second;
  }

  Status Add(std::string_view action, const std::string& path, std::shared_ptr<Node> node)
      REQUIRES(mutex_) {
    if (Find(path).ok()) return Error(Code::kAlreadyExists, "{} exists", path);
    ARROW_ASSIGN_OR_RAISE(const auto parent, Find(ParentOf(path)));
    ARROW_RETURN_NOT_OK(Attempt(action, path));
    parent->children[NameOf(path)] = std::move(node);
    return Status::OK();
  }

  RecursiveMutex mutex_;
  Fault fault_ GUARDED_BY(mutex_);
  const std::shared_ptr<Node> root_ = std::make_shared<Node>(Node{.is_directory = true});
};

}  // namespace tarn
