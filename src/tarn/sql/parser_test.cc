#include "tarn/base/testing.h"
#include "tarn/sql/lexer.h"
#include "tarn/sql/script.h"
#include "tarn/sql/statement.h"

namespace tarn::sql {
namespace {

TEST(ParserTest, TypesHaveFlinksSpellingsAndDefaults) {
  for (const auto& [written, meant] : std::map<std::string, std::string>{
           {"integer not null", "INT NOT NULL"},
           {"double precision null", "DOUBLE"},
           {"varchar(10)", "STRING"},
           {"numeric", "DECIMAL(10, 0)"},
           {"char", "CHAR(1)"},
           {"time", "TIME(0)"},
           {"timestamp without time zone", "TIMESTAMP(6)"},
           {"timestamp(3) with local time zone", "TIMESTAMP_LTZ(3)"},
           {"int not null array", "ARRAY<INT NOT NULL>"},
           {"map<int, array<bytes>>", "MAP<INT NOT NULL, ARRAY<BYTES>>"},
           {"row(a int 'note', `b c` date)", "ROW<`a` INT, `b c` DATE>"}}) {
    const auto statements = Must(ParseScript("CREATE TABLE t (c " + written + ")"));
    EXPECT_EQ(
        std::get<CreateTable>(statements.at(0).body).descriptor.schema.columns[0].type.ToSql(),
        meant);
  }
}

TEST(ParserTest, EveryPrefixOfAStatementIsAnErrorWithAPlaceOrAStatement) {
  const std::string text =
      "CREATE TABLE IF NOT EXISTS `d`.t (é MAP<INT, ROW<x DECIMAL(5, 2)>> COMMENT 'a''b',"
      " PRIMARY KEY (é) NOT ENFORCED) /* c */ DISTRIBUTED BY (é) INTO 2 BUCKETS WITH ('k' = 'v')";
  for (size_t size = 0; size < text.size(); ++size) {
    const auto parsed = ParseScript(text.substr(0, size));
    EXPECT_TRUE(parsed.ok() || Fails(parsed, Code::kInvalid, "line 1, column ")) << size;
  }
  EXPECT_EQ(std::get<CreateTable>(Must(ParseScript(text)).at(0).body)
                .descriptor.schema.columns[0]
                .comment,
            "a'b");
}

TEST(ParserTest, DeepNestingIsRefused) {
  std::string prefixed = "CREATE TABLE t (c ";
  std::string suffixed = prefixed + "INT";
  for (int i = 0; i < 10'000; ++i) {
    prefixed += "ARRAY<";
    suffixed += " ARRAY";
  }
  EXPECT_TRUE(Fails(ParseScript(prefixed), Code::kInvalid, "deeper than 32"));
  EXPECT_TRUE(Fails(ParseScript(suffixed), Code::kInvalid, "deeper than 32"));
}

TEST(LexerTest, ASemicolonInAQuoteOrACommentEndsNothing) {
  EXPECT_TRUE(EndsWithSemicolon("a; -- done"));
  for (const char* text : {"", "a ';", "a ';'", "a /* ; */", "a; b", "a; /*"})
    EXPECT_FALSE(EndsWithSemicolon(text)) << text;
}

}  // namespace
}  // namespace tarn::sql
