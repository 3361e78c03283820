#include "tarn/base/testing.h"
#include "tarn/cluster/ddl_lock.h"
#include "tarn/cluster/etcd_keys.h"
#include "tarn/cluster/object_journal.h"
#include "tarn/cluster/planner.h"
#include "tarn/log/file_format.h"
#include "tarn/meta/embedded_store.h"
#include "tarn/record/testing.h"
#include "tarn/store/local_object_store.h"
#include "tarn/store/memory_disk.h"

namespace tarn {
namespace {

using testing::ElementsAre;

/// Applies a plan, lets every move finish, and returns how many there were.
int ApplyChanges(ClusterView& view, std::vector<Placement> plan) {
  int moves = 0;
  for (Placement& placement : plan) {
    for (Slot& slot : placement.slots) {
      moves += slot.holder == slot.target ? 0 : 1;
      slot.holder = slot.target;
    }
    Must(view.Apply(placement.AsChange(), ++view.changed));
  }
  return moves;
}

int ApplyPlan(ClusterView& view, const std::vector<Placement>& wanted) {
  return ApplyChanges(view, Plan(view, wanted));
}

std::map<int32_t, int> Loads(const ClusterView& view) {
  std::map<int32_t, int> loads;
  for (const auto& [id, member] : view.members) loads[id] = 0;
  for (const Placement& placement : view.buckets.All()) {
    for (const Slot& slot : placement.slots) ++loads[slot.holder];
  }
  return loads;
}

TEST(PlannerTest, SpreadsEvenlyAndMovesOnlyWhatItMust) {
  for (uint64_t seed = 0; seed < 50; ++seed) {
    SeededRandom random(seed);
    ClusterView view;
    view.members[1].id = 1;
    std::vector<Placement> wanted;
    for (int32_t step = 2; step < 30; ++step) {
      const std::map<int32_t, int> before = Loads(view);
      const size_t choice = random.Below(3);
      if (choice == 0) {
        wanted.push_back(
            {.table = TableId(step), .slots = std::vector<Slot>(1 + random.Below(20))});
        EXPECT_EQ(ApplyPlan(view, wanted), 0);
      } else if (choice == 1 || view.members.size() == 1) {
        view.members[step].id = step;
        const int moves = ApplyPlan(view, wanted);
        EXPECT_EQ(moves, Loads(view).at(step));
      } else {
        const int32_t gone =
            std::next(view.members.begin(), step % std::ssize(view.members))->first;
        view.members.erase(gone);
        EXPECT_EQ(ApplyPlan(view, wanted), before.at(gone));
      }
      std::set<int> loads;
      for (const auto& [id, load] : Loads(view)) loads.insert(load);
      ASSERT_LE(*loads.rbegin() - *loads.begin(), 1) << seed;
      EXPECT_TRUE(Plan(view, wanted).empty());
    }
  }
}

TEST(PlannerTest, TieringGoesToWorkersAndWhatIsDroppedGoesAway) {
  ClusterView view;
  view.members[1].id = 1;
  std::vector<Placement> wanted{
      {Placement::Kind::kBuckets, TableId(7), kNoPartition, {Slot(), Slot()}},
      {Placement::Kind::kTiering, TableId(7), kNoPartition, {Slot()}}};
  ApplyPlan(view, wanted);
  view.members[2] = {{2}, {}, false, true};
  EXPECT_EQ(ApplyPlan(view, wanted), 1);
  EXPECT_EQ(view.tiering.Find(7)->slots[0].holder, 2);
  view.members[2].leaving = true;
  wanted.erase(wanted.begin());
  ApplyPlan(view, wanted);
  EXPECT_EQ(view.tiering.Find(7)->slots[0].holder, 1);
  EXPECT_TRUE(view.buckets.empty());
}

TEST(PlannerTest, FollowingChangesEndsWhereAWholePlanHasNothingToDo) {
  for (uint64_t seed = 0; seed < 20; ++seed) {
    SeededRandom random(seed);
    ClusterView view, before;
    view.members[1].id = 1;
    PlacementPlanner planner;
    std::map<TableId, std::vector<Placement>> tables;
    for (int32_t step = 2; step < 60; ++step) {
      const size_t choice = random.Below(8);
      const TableId table(int64_t{40} * static_cast<int64_t>(random.Below(12)));
      if (choice < 5) {
        // A table is created, or dropped.
        std::vector<Placement>& own = tables[table];
        if (std::exchange(own, {}).empty()) {
          own.push_back({.table = table, .slots = std::vector<Slot>(1 + table.value() % 7)});
          own.push_back({Placement::Kind::kTiering, table, kNoPartition, std::vector<Slot>(1)});
        }
        planner.Want(table, own);
      } else if (choice == 5) {
        view.together.insert(table);
      } else if (choice == 6 || view.members.size() == 1) {
        view.members[step].id = step;
      } else {
        view.members.erase(view.members.begin());
      }
      for (int round = 0; round < 3; ++round) {
        planner.Follow(view, before);
        before = view;
        ApplyChanges(view, planner.Next(view));
      }
      std::vector<Placement> wanted;
      for (const auto& [id, own] : tables) wanted.insert(wanted.end(), own.begin(), own.end());
      ASSERT_TRUE(planner.IsAllPlaced(view) && Plan(view, wanted).empty()) << seed << " " << step;
    }
  }
}

TEST(ViewTest, ACopyTellsWhatHasChangedAndLeavesTheOriginalAsItWas) {
  const auto change = [](int64_t id, size_t slots) {
    return Placement{.table = TableId(id), .slots = std::vector<Slot>(slots, {1, 1})}.AsChange();
  };
  ClusterView before;
  for (int64_t id = 0; id < 200; ++id) Must(before.Apply(change(id, 1), id + 1));
  ClusterView view = before;
  Must(view.Apply(change(7, 2), 300));
  Must(view.Apply(change(100, 0), 300));
  Must(view.Apply(change(1000, 3), 300));
  EXPECT_THAT(view.ChangedSince(before, Placement::Kind::kBuckets), ElementsAre(7, 100, 1000));
  EXPECT_EQ(view.buckets.targets().at(1), 203);
  EXPECT_EQ(before.buckets.Find(7)->slots.size(), 1U);
  view.members[1].id = 1;
  EXPECT_EQ(view.ChangedSince(before, Placement::Kind::kBuckets).size(), 201U);
}

/// A node's journal, on a metadata store and an object store in memory that can each fail.
class ObjectJournalTest : public testing::Test {
 protected:
  static constexpr BucketKey kBucket{TableId(1), {}};

  static SharedBytes BatchAt(Offset offset) {
    std::string batch = OpaqueBatch(1, fmt::to_string(offset));
    StampBatch(batch, offset, 0);
    return SharedBytes(std::move(batch));
  }

  /// Group N holds offset N - 1.
  static std::shared_ptr<JournalGroup> GroupOf(int64_t sequence) {
    return std::make_shared<JournalGroup>(
        sequence, std::vector<JournalGroup::Entry>{{kBucket, BatchAt(Offset(sequence - 1))}});
  }

  Status Append(int64_t sequence) {
    Status outcome = Error(Code::kUnknown, "no answer");
    journal.Append(GroupOf(sequence), [&](const Status& status) { outcome = status; });
    time.RunReady();
    return outcome;
  }

  /// Where another node finds the bucket to end.
  Result<Offset> TakenOverEnd() {
    std::map<BucketKey, BucketCheckpoint> buckets{{kBucket, {}}};
    ARROW_RETURN_NOT_OK(SessionLogs(*meta, 99, *store, "/log").Read(session->id(), true, buckets));
    return buckets.at(kBucket).end_offset();
  }

  MemoryDisk meta_disk, store_disk;
  ManualExecutor time, leases;
  SeededRandom random{1};
  RocksContext rocks{meta_disk, 16 << 20};
  std::unique_ptr<MetaStore> meta = Must(OpenEmbeddedStore(rocks, "/meta", leases));
  std::unique_ptr<ObjectStore> store = MakeLocalObjectStore(store_disk, random);
  std::unique_ptr<NodeSession> session = Must(NodeSession::Begin(*meta, std::chrono::hours(1)));
  SessionLogs logs{*session, session->id(), *store, "/log"};
  ObjectJournal journal{*session, logs, time, time};
};

TEST_F(ObjectJournalTest, ANodeWhoseLeaseHasEndedCanUploadButNeverAcknowledge) {
  Must(Append(1));
  Must(meta->RevokeLease(session->lease()));
  EXPECT_TRUE(Fails(Append(2), Code::kFenced, "lease"));
  EXPECT_EQ(Must(store->List("/log/sessions/1", "journal-")).size(), 2U);
  EXPECT_EQ(Must(TakenOverEnd()), 1);
  EXPECT_FALSE(session->end().ok() || session->HasLease());
  EXPECT_TRUE(Fails(logs.Publish({}), Code::kFenced, "lease"));
  EXPECT_TRUE(Fails(session->Apply({"tiering/1", "stale"}), Code::kFenced, "lease"));
}

TEST_F(ObjectJournalTest, AGroupCountsOnceWhateverAnswersAreLost) {
  store_disk.FailWhen([](std::string_view, const std::string&) { return true; });
  EXPECT_TRUE(Fails(Append(1), Code::kStorage, "injected"));
  store_disk.FailWhen(nullptr);
  Must(meta->Apply({etcd_key::Journal(session->id()), "1"}));  // The record of an earlier attempt.
  Must(Append(1));
  Must(Append(2));
  EXPECT_EQ(Must(TakenOverEnd()), 2);
}

TEST_F(ObjectJournalTest, GroupsAfterOneThatHasFailedWaitForItsRetry) {
  std::vector<std::pair<int64_t, Code>> answers;
  const auto append = [&](int64_t sequence) {
    journal.Append(GroupOf(sequence), [&answers, sequence](const Status& status) {
      answers.emplace_back(sequence, CodeOf(status));
    });
  };
  Must(Append(1));
  store_disk.FailWhen([](std::string_view, const std::string&) { return true; });
  for (int64_t sequence = 2; sequence <= 4; ++sequence) append(sequence);
  time.RunReady();
  store_disk.FailWhen(nullptr);
  time.Advance(std::chrono::minutes(1));
  EXPECT_EQ(Must(TakenOverEnd()), 1);
  append(2);
  time.RunReady();
  EXPECT_THAT(answers, ElementsAre(std::pair(2, Code::kStorage), std::pair(2, Code::kOk),
                                   std::pair(3, Code::kOk), std::pair(4, Code::kOk)));
  EXPECT_EQ(Must(TakenOverEnd()), 4);
}

TEST_F(ObjectJournalTest, ObjectsThatWereInFlightAreToldFromThoseThatAnOlderEtcdLacks) {
  Must(Append(1));
  for (int64_t sequence : {3, 4}) Must(logs.Upload(*GroupOf(sequence), 1));
  EXPECT_EQ(Must(TakenOverEnd()), 1);
  Must(logs.Upload(*GroupOf(5), 2));
  EXPECT_TRUE(Fails(TakenOverEnd(), Code::kCorrupt, "writes that etcd does not know"));
}

TEST_F(ObjectJournalTest, ARecordGoesOnFromAnEarlierOneThatLandedLate) {
  Must(meta->Apply({etcd_key::Journal(session->id()), "2"}));
  Must(logs.Record(0, 5));
  EXPECT_EQ(Must(meta->Get(etcd_key::Journal(session->id())))->value, "5");
  EXPECT_TRUE(Fails(logs.Record(6, 7), Code::kFenced, "at object 5, not 6"));
}

TEST_F(ObjectJournalTest, AnAppendThatHangsFailsAndItsRetryWaitsForIt) {
  ManualExecutor stuck;
  ObjectJournal slow(*session, logs, stuck, time, Millis(100));
  const auto group = std::make_shared<JournalGroup>(1);
  std::vector<Code> answers;
  for (int attempt = 0; attempt < 2; ++attempt) {
    time.Advance(Millis(100));
    slow.Append(group, [&](const Status& status) { answers.push_back(CodeOf(status)); });
  }
  stuck.RunReady();
  time.Advance(Millis(1000));
  EXPECT_THAT(answers, ElementsAre(Code::kTimeout, Code::kOk));
}

TEST_F(ObjectJournalTest, AJournalThatImagesDoNotKeepUpWithTakesNoMore) {
  Must(Append(1));
  journal.MarkCovered({0, journal.totals().bytes - ObjectJournal::kLongestTail.bytes});
  EXPECT_TRUE(Fails(Append(2), Code::kStorage, "as fast as rows come"));
  journal.MarkCovered(journal.totals());
  Must(Append(2));
}

TEST_F(ObjectJournalTest, AChangeOfTheCatalogThatFailedCannotLandOnceThatIsSettled) {
  /// Keeps the next commit back, and fails it.
  struct Slow final : MetaStore {
    explicit Slow(MetaStore& wrapped) : real(wrapped) {}
    Result<bool> Commit(const Transaction& transaction) override {
      if (!std::exchange(delays, false)) return real.Commit(transaction);
      delayed = transaction;
      return Error(Code::kStorage, "no answer");
    }
    Result<std::optional<Entry>> Get(const std::string& key) override { return real.Get(key); }
    Result<std::vector<Entry>> List(const std::string& keys) override { return real.List(keys); }
    std::shared_ptr<void> Watch(const std::string&, Watcher) override { return nullptr; }
    Result<int64_t> GrantLease(Millis ttl) override { return real.GrantLease(ttl); }
    Status KeepAlive(int64_t lease) override { return real.KeepAlive(lease); }
    Status RevokeLease(int64_t lease) override { return real.RevokeLease(lease); }

    MetaStore& real;
    bool delays = false;
    Transaction delayed;
  } slow(*meta);
  const auto own = Must(NodeSession::Begin(slow, std::chrono::hours(1)));
  DdlLock lock(*own, Millis(1000));
  slow.delays = true;
  EXPECT_FALSE(lock.Lock().ok());
  lock.Unlock();
  EXPECT_FALSE(Must(meta->Commit(slow.delayed)));

  Must(lock.Lock());
  slow.delays = true;
  EXPECT_FALSE(own->Apply({"partition/1/7", "late"}).ok());
  lock.Unlock();
  EXPECT_FALSE(Must(meta->Commit(slow.delayed)));
  Must(own->Apply({"partition/1/8", "its retry"}));
  EXPECT_EQ(Must(meta->List("partition/")).size(), 1U);
}

TEST_F(ObjectJournalTest, ObjectsInANewerFormatAreRefused) {
  Must(Append(1));
  Must(logs.Publish({0, {{kBucket, {}}}}));
  for (const auto& [stem, format] :
       {std::pair{"journal-", kJournalFormat}, {"image-", kRemoteCheckpointFormat}}) {
    const std::string path = "/log/sessions/1/" + Must(store->List("/log/sessions/1", stem)).at(0);
    const auto file = Must(store_disk.Open(path, Disk::Mode::kUpdate));
    Must(file->Write(0, FileFormat{format.magic, format.version + 1}.Header()));
    EXPECT_TRUE(Fails(TakenOverEnd(), Code::kUnsupportedVersion, "upgrade Tarn"));
    Must(file->Write(0, format.Header()));
    EXPECT_EQ(Must(TakenOverEnd()), 1);
  }
}

TEST_F(ObjectJournalTest, WritesOfASessionThatEtcdHasNeverKnownShowThatItIsBehind) {
  const int32_t other = session->id() + 1;
  const std::string folder = fmt::format("/log/sessions/{}", other);
  Must(store->Put(folder + "/probe", ""));
  EXPECT_FALSE(Must(logs.IsEtcdBehind({session->id(), other})));
  Must(store->Put(folder + "/journal-1", ""));
  EXPECT_TRUE(Must(logs.IsEtcdBehind({session->id(), other})));
  // Starts that were refused raise the counter past that session, and record that etcd is stale.
  Must(meta->AllocateIds(etcd_key::kNodeCounter, 5));
  Must(meta->Apply({etcd_key::kStale, ""}));
  EXPECT_TRUE(Must(logs.IsEtcdBehind({other})));
  Must(store->DeleteAll(folder));
  EXPECT_FALSE(Must(logs.IsEtcdBehind({other})));
}

TEST_F(ObjectJournalTest, SlotsInANewerFormatAreRefused) {
  Must(meta->Apply({"cluster/buckets/1", std::string(20, '\2')}));
  EXPECT_TRUE(Fails(ClusterView::Load(*meta), Code::kUnsupportedVersion, "upgrade Tarn"));
}

TEST_F(ObjectJournalTest, OnlyWhatAnImageCoversIsTrimmedAndAnOlderEtcdIsRefused) {
  for (int64_t sequence = 1; sequence <= 5; ++sequence) Must(Append(sequence));
  Must(logs.Publish({1, {{kBucket, {{}, {BatchAt(Offset())}}}}}));
  const std::string first = Must(meta->Get(etcd_key::Checkpoint(session->id())))->value;
  Must(logs.Publish(
      {2, {{kBucket, {{}, {BatchAt(Offset()), BatchAt(Offset(1)), BatchAt(Offset(2))}}}}}));
  Must(logs.Trim());
  EXPECT_EQ(Must(store->List("/log/sessions/1", "")).size(), 4U);
  EXPECT_EQ(Must(TakenOverEnd()), 5);

  Must(meta->Apply({etcd_key::Journal(session->id()), "3"}));
  EXPECT_TRUE(Fails(TakenOverEnd(), Code::kCorrupt, "writes that etcd does not know"));
  EXPECT_TRUE(Fails(logs.Delete(session->id()), Code::kCorrupt, "writes that etcd does not know"));
  Must(meta->Commit({.changes = {{etcd_key::Journal(session->id()), "5"},
                                 {etcd_key::Checkpoint(session->id()), first}}}));
  EXPECT_TRUE(Fails(TakenOverEnd(), Code::kCorrupt, "an object is missing"));
}

}  // namespace
}  // namespace tarn
