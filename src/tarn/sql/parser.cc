#include <functional>

#include "tarn/base/text.h"
#include "tarn/model/watermark.h"
#include "tarn/sql/lexer.h"
#include "tarn/sql/statement.h"
#include "tarn/sql/table_options.h"
#include "tarn/sql/type_parser.h"

namespace tarn::sql {
namespace {

using Body = decltype(Statement::body);

class Parser {
 public:
  explicit Parser(std::vector<Token> tokens) : tokens_(std::move(tokens)) {}

  Result<std::vector<Statement>> Script() {
    std::vector<Statement> statements;
    while (!AtEnd()) {
      if (tokens_.Accept(";")) continue;
      Statement& statement = statements.emplace_back(tokens_.Peek().line);
      ARROW_ASSIGN_OR_RAISE(statement.body, AnyStatement());
      if (!AtEnd() && !tokens_.Accept(";")) return tokens_.Expected("the end of the statement");
    }
    return statements;
  }

 private:
  bool AtEnd() const { return tokens_.Peek().kind == Token::Kind::kEnd; }

  Result<Body> AnyStatement() {
    if (tokens_.Accept("CREATE TABLE")) return CreateTableRest();
    if (tokens_.Accept("CREATE DATABASE")) return CreateDatabaseRest();
    if (tokens_.Accept("DROP TABLE")) return DropTableRest();
    if (tokens_.Accept("ALTER TABLE")) return AlterTableRest();
    if (tokens_.Accept("ALTER DATABASE")) return AlterDatabaseRest();
    if (tokens_.Accept("DROP DATABASE")) return DropDatabaseRest();
    if (tokens_.Accept("CREATE") || tokens_.Accept("ALTER") || tokens_.Accept("DROP"))
      return tokens_.Expected("TABLE or DATABASE");
    if (tokens_.Accept("SHOW DATABASES")) return ShowDatabases{};
    if (tokens_.Accept("SHOW PARTITIONS")) return ShowPartitionsRest();
    if (tokens_.Accept("SHOW CREATE TABLE")) return WithPath(ShowCreateTable{});
    if (tokens_.Accept("SHOW TABLES FROM") || tokens_.Accept("SHOW TABLES IN"))
      return WithDatabase<ShowTables>();
    if (tokens_.Accept("SHOW TABLES")) return ShowTables{};
    if (tokens_.Accept("SHOW"))
      return tokens_.Expected("DATABASES, TABLES, PARTITIONS or CREATE TABLE");
    if (tokens_.Accept("DESCRIBE") || tokens_.Accept("DESC")) return WithPath(Describe{});
    if (tokens_.Accept("USE")) return WithDatabase<Use>();
    return tokens_.Expected("CREATE, ALTER, DROP, SHOW, DESCRIBE, USE, SELECT, INSERT or DELETE");
  }

  template <typename T>
  Result<Body> WithPath(T statement) {
    ARROW_ASSIGN_OR_RAISE(statement.path, Path());
    return statement;
  }

  template <typename T>
  Result<Body> WithDatabase() {
    ARROW_ASSIGN_OR_RAISE(std::string name, tokens_.Name("a database name"));
    return T{std::move(name)};
  }

  Result<TablePath> Path() {
    ARROW_ASSIGN_OR_RAISE(std::string first, tokens_.Name("a table name"));
    if (!tokens_.Accept(".")) return TablePath{"", std::move(first)};
    ARROW_ASSIGN_OR_RAISE(std::string second, tokens_.Name("a table name"));
    if (tokens_.LookingAt("."))
      return tokens_.Peek().ErrorHere("a table is named database.table, with no catalog");
    return TablePath{std::move(first), std::move(second)};
  }

  Result<Body> CreateDatabaseRest() {
    CreateDatabase create{.if_not_exists = tokens_.Accept("IF NOT EXISTS")};
    ARROW_ASSIGN_OR_RAISE(create.name, tokens_.Name("a database name"));
    ARROW_RETURN_NOT_OK(Comment(create.descriptor.comment));
    ARROW_ASSIGN_OR_RAISE(create.descriptor.custom_properties, Options());
    return create;
  }

  Result<Body> DropDatabaseRest() {
    DropDatabase drop{.if_exists = tokens_.Accept("IF EXISTS")};
    ARROW_ASSIGN_OR_RAISE(drop.name, tokens_.Name("a database name"));
    drop.cascade = !tokens_.Accept("RESTRICT") && tokens_.Accept("CASCADE");
    return drop;
  }

  Result<Body> CreateTableRest() {
    CreateTable create{.if_not_exists = tokens_.Accept("IF NOT EXISTS")};
    TableDescriptor& table = create.descriptor;
    ARROW_ASSIGN_OR_RAISE(create.path, Path());
    std::vector<std::pair<Token, Watermark>> watermarks;
    ARROW_RETURN_NOT_OK(List([&] {
      const Token start = tokens_.Peek();
      if (!tokens_.Accept("WATERMARK FOR")) return TableElement(table.schema);
      return WatermarkRest().Value(&watermarks.emplace_back(start, Watermark()).second);
    }));
    ARROW_RETURN_NOT_OK(Comment(table.comment));
    ARROW_RETURN_NOT_OK(Distribution(table));
    if (tokens_.Accept("PARTITIONED BY")) ARROW_RETURN_NOT_OK(Names(table.partition_keys));
    const Token with = tokens_.Peek();
    ARROW_ASSIGN_OR_RAISE(const Properties options, Options());
    if (const Status sorted = SortOptions(options, table); !sorted.ok())
      return with.ErrorHere(sorted.message());
    for (const auto& [start, watermark] : watermarks) {
      if (const Status added = watermark.AddTo(table); !added.ok())
        return start.ErrorHere(added.message());
    }
    return create;
  }

  Result<Watermark> WatermarkRest() {
    ARROW_ASSIGN_OR_RAISE(std::string column, tokens_.Name("a column name"));
    ARROW_RETURN_NOT_OK(tokens_.Expect("AS"));
    const Token start = tokens_.Peek();
    ARROW_ASSIGN_OR_RAISE(const std::string source, tokens_.Name("the same column"));
    if (source != column) {
      return start.ErrorHere(fmt::format("the watermark must be {0}, or {0} - INTERVAL '5' SECOND",
                                         Quote(column, '`')));
    }
    if (!tokens_.Accept("-")) return Watermark{std::move(column)};
    ARROW_RETURN_NOT_OK(tokens_.Expect("INTERVAL"));
    ARROW_ASSIGN_OR_RAISE(const std::string amount, tokens_.String("a number in quotes"));
    ARROW_ASSIGN_OR_RAISE(const std::string unit, tokens_.Name("SECOND, MINUTE, HOUR or DAY"));
    auto watermark = Watermark::Behind(std::move(column), amount, unit);
    if (!watermark.ok()) return start.ErrorHere(watermark.status().message());
    return watermark;
  }

  Status TableElement(Schema& schema) {
    if (tokens_.LookingAt("WATERMARK FOR"))
      return tokens_.Peek().ErrorHere("a watermark can be given only by CREATE TABLE");
    if (tokens_.Accept("PRIMARY KEY")) {
      ARROW_RETURN_NOT_OK(Names(schema.primary_key));
      tokens_.Accept("NOT ENFORCED");
      return Status::OK();
    }
    Field& column = schema.columns.emplace_back();
    ARROW_ASSIGN_OR_RAISE(column.name, tokens_.Name("a column name"));
    if (tokens_.LookingAt("AS"))
      return tokens_.Peek().ErrorHere("computed columns are not supported");
    ARROW_ASSIGN_OR_RAISE(column.type, ParseType(tokens_));
    if (tokens_.Accept("PRIMARY KEY")) {
      schema.primary_key.push_back(column.name);
      tokens_.Accept("NOT ENFORCED");
    }
    return Comment(column.comment);
  }

  Status Distribution(TableDescriptor& table) {
    if (!tokens_.Accept("DISTRIBUTED")) return Status::OK();
    if (tokens_.Accept("BY HASH") || tokens_.Accept("BY")) {
      ARROW_RETURN_NOT_OK(Names(table.bucket_keys));
      if (!tokens_.LookingAt("INTO")) return Status::OK();
    }
    if (!tokens_.Accept("INTO")) return tokens_.Expected("BY or INTO");
    const Token count = tokens_.Peek();
    ARROW_ASSIGN_OR_RAISE(table.bucket_count, tokens_.Number("the number of buckets"));
    if (table.bucket_count == 0) return count.ErrorHere("a table needs at least 1 bucket");
    return tokens_.Expect("BUCKETS");
  }

  Result<Body> DropTableRest() {
    DropTable drop{.if_exists = tokens_.Accept("IF EXISTS")};
    ARROW_ASSIGN_OR_RAISE(drop.path, Path());
    drop.purge = tokens_.Accept("PURGE");
    return drop;
  }

  Result<Body> AlterDatabaseRest() {
    AlterDatabase alter;
    ARROW_ASSIGN_OR_RAISE(alter.name, tokens_.Name("a database name"));
    ARROW_ASSIGN_OR_RAISE(alter.options, SetOrReset("SET or RESET"));
    return alter;
  }

  Result<Body> AlterTableRest() {
    AlterTable alter;
    alter.if_exists = tokens_.Accept("IF EXISTS");
    ARROW_ASSIGN_OR_RAISE(alter.path, Path());
    const Token start = tokens_.Peek();
    if (tokens_.Accept("ADD IF NOT EXISTS")) return PartitionsRest({alter.path, false, true});
    if (tokens_.Accept("DROP IF EXISTS")) return PartitionsRest({alter.path, true, true});
    if (tokens_.LookingAt("ADD PARTITION (") || tokens_.LookingAt("DROP PARTITION (")) {
      return PartitionsRest({alter.path, !tokens_.Accept("ADD") && tokens_.Accept("DROP")});
    }
    if (tokens_.LookingAt("DROP") || tokens_.LookingAt("RENAME") || tokens_.LookingAt("MODIFY")) {
      return start.ErrorHere(
          "columns can be added, but nothing can be dropped, renamed or modified");
    }
    if (tokens_.Accept("ADD COLUMNS") || tokens_.Accept("ADD COLUMN") || tokens_.Accept("ADD")) {
      Schema added;
      const auto column = [&] { return TableElement(added); };
      ARROW_RETURN_NOT_OK(tokens_.LookingAt("(") ? List(column) : column());
      if (!added.primary_key.empty()) return start.ErrorHere("a primary key cannot be added");
      if (tokens_.LookingAt("FIRST") || tokens_.LookingAt("AFTER"))
        return tokens_.Peek().ErrorHere("a column can be added only as the last one");
      alter.change.added_columns = std::move(added.columns);
      return alter;
    }
    ARROW_ASSIGN_OR_RAISE(alter.change.options, SetOrReset("SET, RESET, ADD or DROP PARTITION"));
    return alter;
  }

  Result<OptionChanges> SetOrReset(std::string_view expected) {
    OptionChanges changes;
    if (tokens_.Accept("SET")) {
      ARROW_ASSIGN_OR_RAISE(const Properties options, OptionList());
      return OptionChanges(options.begin(), options.end());
    }
    if (!tokens_.Accept("RESET")) return tokens_.Expected(expected);
    ARROW_RETURN_NOT_OK(List([&]() -> Status {
      ARROW_ASSIGN_OR_RAISE(const std::string key, tokens_.String("an option's name"));
      changes[key] = std::nullopt;
      return Status::OK();
    }));
    return changes;
  }

  Result<Body> PartitionsRest(AlterPartitions alter) {
    do {
      ARROW_ASSIGN_OR_RAISE(alter.specs.emplace_back(), PartitionSpec());
    } while (tokens_.Accept(",") || tokens_.LookingAt("PARTITION"));
    alter.purge = alter.drop && tokens_.Accept("PURGE");
    return alter;
  }

  Result<Body> ShowPartitionsRest() {
    ShowPartitions show;
    ARROW_ASSIGN_OR_RAISE(show.path, Path());
    if (tokens_.LookingAt("PARTITION")) ARROW_RETURN_NOT_OK(PartitionSpec().Value(&show.spec));
    return show;
  }

  Result<Properties> PartitionSpec() {
    Properties spec;
    ARROW_RETURN_NOT_OK(tokens_.Expect("PARTITION"));
    ARROW_RETURN_NOT_OK(List([&]() -> Status {
      const Token start = tokens_.Peek();
      ARROW_ASSIGN_OR_RAISE(const std::string key, tokens_.Name("a partition key"));
      ARROW_RETURN_NOT_OK(tokens_.Expect("="));
      ARROW_ASSIGN_OR_RAISE(std::string value, tokens_.Literal());
      return spec.emplace(key, std::move(value)).second
                 ? Status::OK()
                 : start.ErrorHere(fmt::format("{} is given twice", Excerpt(key)));
    }));
    return spec;
  }

  Result<Properties> Options() {
    if (!tokens_.Accept("WITH") || tokens_.Accept("( )")) return Properties();
    return OptionList();
  }

  Result<Properties> OptionList() {
    Properties options;
    ARROW_RETURN_NOT_OK(List([&]() -> Status {
      const Token start = tokens_.Peek();
      ARROW_ASSIGN_OR_RAISE(const std::string key, tokens_.String("an option's name"));
      ARROW_RETURN_NOT_OK(tokens_.Expect("="));
      ARROW_ASSIGN_OR_RAISE(std::string value, tokens_.String("the option's value"));
      if (options.emplace(key, std::move(value)).second) return Status::OK();
      return start.ErrorHere(fmt::format("option {} is set twice", Excerpt(key)));
    }));
    return options;
  }

  Status Comment(std::string& out) {
    return tokens_.Accept("COMMENT") ? tokens_.String("the comment").Value(&out) : Status::OK();
  }

  Status Names(std::vector<std::string>& out) {
    return List([&] { return tokens_.Name("a column name").Value(&out.emplace_back()); });
  }

  /// One or more items, in parentheses.
  Status List(const std::function<Status()>& item) {
    ARROW_RETURN_NOT_OK(tokens_.Expect("("));
    do {
      ARROW_RETURN_NOT_OK(item());
    } while (tokens_.Accept(","));
    return tokens_.Accept(")") ? Status::OK() : tokens_.Expected("',' or ')'");
  }

  TokenCursor tokens_;
};

}  // namespace

Result<std::vector<Statement>> ParseScript(std::string_view text) {
  ARROW_ASSIGN_OR_RAISE(auto tokens, Tokenize(text));
  return Parser(std::move(tokens)).Script();
}

}  // namespace tarn::sql
