#include "tarn/sql/script.h"

#include "tarn/base/testing.h"

namespace tarn::sql {
namespace {

TEST(ScriptTest, CutsOutsideQuotesAndCommentsAndKeepsPlaces) {
  const auto pieces =
      SplitScript("-- a;\n;select `a``\"`, ';''' /* ; */ from t$lake;  USE `x;`\n; /* end */");
  ASSERT_EQ(pieces.size(), 2);
  EXPECT_TRUE(pieces[0].is_query);
  EXPECT_EQ(pieces[0].line, 2);
  EXPECT_EQ(pieces[0].text, R"(select "a`""", ';''' /* ; */ from t$lake)");
  EXPECT_FALSE(pieces[1].is_query);
  EXPECT_EQ(pieces[1].text, "\n" + std::string(44, ' ') + "USE `x;`\n");
}

TEST(ScriptTest, WhatIsLeftOpenIsLeftToTheParser) {
  for (const char* text : {"'", "`", "/*", "/*/", "SELECT 'a''", "SELECT \""}) {
    ASSERT_EQ(SplitScript(text).size(), 1) << text;
    EXPECT_EQ(SplitScript(text)[0].text, text);
  }
}

}  // namespace
}  // namespace tarn::sql
