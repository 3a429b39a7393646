// Edits of the configs that Debian's packages of public projects have put on this machine.
#include <gmock/gmock.h>

#include "common/base/files.h"
#include "common/base/random.h"
#include "common/base/text.h"
#include "edgecore/config_edit/apply_updates.h"
#include "tests/support/must.h"
#include "tests/support/process.h"
#include "tests/support/temp_dir.h"

namespace edgejobs::test {
namespace {

using config_edit::Edit;
using config_edit::Format;

const std::string kAwkward = "it \"is\" $(id) `id` \\n é\nsecond line";

// As "-1 +1".
std::string ChangedLines(const std::string& before, const std::string& after) {
  const TempDir folder;
  const std::string lines = "\n" + Run({"diff", folder.Write("a", before), folder.Write("b", after)}).out;
  size_t removed = 0;
  size_t added = 0;
  for (const std::string_view line : Split(lines, '\n')) {
    removed += line.starts_with('<') ? 1 : 0;
    added += line.starts_with('>') ? 1 : 0;
  }
  return fmt::format("-{} +{}", removed, added);
}

std::string EditedText(const std::string& text, Format format, const std::string& key, const Edit& edit) {
  return Must(config_edit::ApplyUpdates(text, {{key, edit}}, format)).text;
}

struct RealConfig {
  Argv printer;
  Format format;
  std::string key;  // That it has.
  std::string new_key;
};

TEST(RealConfigs, ChangeOnlyInTheIntendedLines) {
  const std::string cri = R"(plugins.io\.containerd\.grpc\.v1\.cri.)";
  const std::vector<RealConfig> configs{
      {{"containerd", "config", "default"}, Format::kToml, cri + "sandbox_image", cri + "containerd.added"},
      {{"cat", "/etc/containerd/config.toml"}, Format::kToml, cri + "cni.bin_dir", cri + "added"},
      {{"cat", "/etc/docker/registry/config.yml"},
       Format::kYaml,
       "storage.filesystem.rootdirectory",
       "http.added"},
      {{"cat", "/etc/prometheus/prometheus.yml"},
       Format::kYaml,
       "global.scrape_interval",
       "scrape_configs[1].added"},
      {{"cat", "/usr/share/iso-codes/json/schema-4217.json"}, Format::kJson, "title", ""},
      {{"cat", "/lib/systemd/system/containerd.service"}, Format::kIni, "Service.RestartSec", "Unit.Added"},
      {{"cat", "/etc/ssl/openssl.cnf"}, Format::kIni, "req.default_bits", "CA_default.added"},
      {{"cat", "/usr/lib/os-release"}, Format::kEnv, "PRETTY_NAME", "ADDED"},
      {{"cat", "/etc/default/prometheus"}, Format::kEnv, "ARGS", "ADDED"}};
  for (const auto& [printer, format, key, new_key] : configs) {
    SCOPED_TRACE(Join(printer, " "));
    const std::string text = MustRun(printer);
    const Edit value{format == Format::kIni || format == Format::kEnv ? "a \"b\" $(id)" : kAwkward};
    EXPECT_EQ(ChangedLines(text, EditedText(text, format, key, value)), "-1 +1");
    EXPECT_THAT(ChangedLines(text, EditedText(text, format, key, {.kind = Edit::Kind::kRemoval})),
                testing::StartsWith("-1 "));
    if (new_key.empty()) continue;
    const std::string added = EditedText(text, format, new_key, value);
    EXPECT_EQ(ChangedLines(text, added), "-0 +1");
    EXPECT_EQ(EditedText(added, format, new_key, {.kind = Edit::Kind::kRemoval}), text);
  }
}

TEST(RealConfigs, ContainerdReadsAnAwkwardValueAsTyped) {
  const TempDir folder;
  const std::string config =
      EditedText(MustRun({"containerd", "config", "default"}), Format::kToml, "debug.address", {kAwkward});
  EXPECT_THAT(MustRun({"containerd", "--config", folder.Write("config.toml", config), "config", "dump"}),
              testing::HasSubstr(R"(address = "it \"is\" $(id) `id` \\n é\nsecond line")"));
}

TEST(RealConfigs, AShellReadsEveryValueThatAnEnvFileTakesAsTyped) {
  const TempDir folder;
  Random random(1);
  const std::vector<std::string> pieces{"a", " ", "'", "\"", "$(id)", "`", "\\", "\n",
                                        "#", "~", "é", "=",  "*",     ";", "\t"};
  size_t taken = 0;
  for (int round = 0; round < 300; ++round) {
    std::string value;
    for (uint64_t left = random.Below(5); left > 0; --left) value += pieces[random.Below(pieces.size())];
    const auto edited = config_edit::ApplyUpdates(round % 2 == 0 ? "A=x # why\nB=1\n" : "A=\"x\"\nB=1\n",
                                                  {{"A", {value}}}, Format::kEnv);
    if (!edited) {
      EXPECT_THAT(edited.error().message, testing::HasSubstr("readers of env files disagree")) << value;
      continue;
    }
    ++taken;
    EXPECT_EQ(MustRun({"sh", "-c", R"(. "$0"; printf %s "$A$B")", folder.Write("env", edited->text)}),
              value + "1");
  }
  EXPECT_GT(taken, 200);
}

}  // namespace
}  // namespace edgejobs::test
