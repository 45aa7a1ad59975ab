#include "farm/controller/dispatch.h"

#include "base/status.h"
#include "farm/protocol/evaluation.pb.h"
#include "farm/protocol/limits.h"

namespace kiln::farm {
namespace {

absl::Status BeginJob(AgentApi& board, std::string_view model_sha256,
                      int64_t model_bytes) {
  Chunk first;
  first.set_sha256(model_sha256);
  first.set_total_bytes(model_bytes);
  first.set_begins_job(true);
  return board.Upload(first).status();
}

}  // namespace

absl::StatusOr<std::vector<std::string>> BlobsOf(const LabStore& store,
                                                 const SoakSpec& spec) {
  std::vector<std::string> hashes = {spec.model_sha256(),
                                     spec.contract_sha256()};
  for (const Companion& companion : spec.companions()) {
    hashes.push_back(companion.model_sha256());
    hashes.push_back(companion.contract_sha256());
  }
  PictureList list;
  if (!spec.pictures_sha256().empty()) {
    hashes.push_back(spec.pictures_sha256());
    KILN_ASSIGN_OR_RETURN(const std::string bytes,
                          store.ReadBlob(spec.pictures_sha256()));
    KILN_REQUIRE(list.ParseFromString(bytes) && !list.pictures().empty() &&
                     list.pictures_size() <= kMaxPictures,
                 "an evaluation set needs 1 to ", kMaxPictures, " pictures");
  }
  list.mutable_pictures()->MergeFrom(spec.frames());
  for (const GoldenFrame& picture : list.pictures()) {
    hashes.push_back(picture.sha256());
    if (!picture.outputs_sha256().empty())
      hashes.push_back(picture.outputs_sha256());
  }
  for (const std::string& sha256 : hashes) {
    KILN_RETURN_IF_ERROR(store.BlobBytes(sha256).status());
  }
  return hashes;
}

FaultOr<> SendSoakBlobs(const LabStore& store, AgentApi& board,
                        const SoakSpec& spec,
                        absl::FunctionRef<bool()> is_cancelled) {
  const auto check_cancelled = [&] {
    return is_cancelled() ? absl::CancelledError("cancelled")
                          : absl::OkStatus();
  };
  const auto from_board = [](const absl::Status& status) {
    return FromAgent(About("sending to the board", status));
  };
  KILN_ASSIGN_OR_RETURN_FAULT(const auto hashes,
                              FromStore(BlobsOf(store, spec)));
  KILN_ASSIGN_OR_RETURN_FAULT(const int64_t model_bytes,
                              FromStore(store.BlobBytes(spec.model_sha256())));
  KILN_RETURN_IF_FAULT(
      from_board(BeginJob(board, spec.model_sha256(), model_bytes)));
  for (const std::string& sha256 : hashes) {
    // Read whole, so that damage is found before the board is blamed for it.
    absl::StatusOr<std::string> blob = "";
    const auto read_chunk = [&](int64_t offset) -> absl::StatusOr<std::string> {
      KILN_RETURN_IF_ERROR(check_cancelled());
      if (blob->empty()) blob = store.ReadBlob(sha256);
      KILN_RETURN_IF_ERROR(blob.status());
      return blob->substr(offset, kChunkBytes);
    };
    KILN_ASSIGN_OR_RETURN_FAULT(const int64_t bytes,
                                FromStore(store.BlobBytes(sha256)));
    const absl::Status send_status = SendBlob(board, sha256, bytes, read_chunk);
    KILN_RETURN_IF_FAULT(FromStore(blob.status()));
    KILN_RETURN_IF_FAULT(from_board(send_status));
    KILN_RETURN_IF_FAULT(FromAgent(check_cancelled()));
  }
  return {};
}

FaultOr<SelfTest> FlashBoard(const LabStore& store, AgentApi& board,
                             const SoakSpec& spec,
                             absl::FunctionRef<bool()> is_cancelled) {
  KILN_RETURN_IF_FAULT(SendSoakBlobs(store, board, spec, is_cancelled));
  return FromAgent(About("flashing", board.Flash(spec)));
}

absl::StatusOr<TraceReply> TraceBoard(LabStore& store, AgentApi& board,
                                      const TraceRequest& request) {
  const std::string& model = request.model_sha256();
  KILN_ASSIGN_OR_RETURN(const std::string bytes, store.ReadBlob(model));
  KILN_RETURN_IF_ERROR(BeginJob(board, model, std::ssize(bytes)));
  KILN_RETURN_IF_ERROR(SendBlob(board, bytes).status());
  KILN_ASSIGN_OR_RETURN(TraceReply reply, board.Trace(request));
  for (const TraceReply::File& file : reply.files()) {
    if (store.BlobBytes(file.sha256()).ok()) continue;
    DownloadRequest download;
    download.set_sha256(file.sha256());
    for (int64_t total = 1; download.offset() < total;) {
      KILN_ASSIGN_OR_RETURN(const Chunk chunk, board.Download(download));
      KILN_REQUIRE(!chunk.data().empty(), "a layer's file is cut short");
      KILN_ASSIGN_OR_RETURN(const int64_t held, store.AppendBlob(chunk));
      download.set_offset(held);
      total = chunk.total_bytes();
    }
  }
  return reply;
}

}  // namespace kiln::farm
