#include "common/base/json.h"

#include <gtest/gtest.h>

namespace edgejobs {
namespace {

TEST(Json, WhatIsMissingOrOfAnotherTypeReadsAsEmpty) {
  const Json json =
      Json::Parse(R"({"text": "a", "list": [7], "none": null, "huge": 9223372036854775808})").value();
  EXPECT_EQ(json["list"].At(0).Integer(), 7);
  EXPECT_FALSE(json["list"].At(1).Exists());
  EXPECT_FALSE(json["none"].Exists());
  EXPECT_EQ(json["text"]["deeper"].At(3).String(), "");
  EXPECT_EQ(json["text"].Integer(-1), -1);
  EXPECT_EQ(json["huge"].Integer(-1), -1);
  EXPECT_TRUE(json["text"].Items().empty());
  EXPECT_TRUE(json["list"].Members().empty());
}

TEST(Json, DumpsWithSortedKeysNoSpacesAndValidUtf8) {
  const Json json = Json::Object({{"b", Json::Array({true, -1, Json()})}, {"a", "é\n\xff"}});
  EXPECT_EQ(json.Dump(), "{\"a\":\"é\\n\uFFFD\",\"b\":[true,-1,null]}");
}

TEST(Json, SetIfAnyLeavesOutWhatIsEmpty) {
  Json json = Json::Object();
  for (const Json& nothing : {Json(), Json(false), Json(0), Json(""), Json::Array(), Json::Object()}) {
    json.SetIfAny("key", nothing);
  }
  EXPECT_EQ(json.SetIfAny("zero", "0").SetIfAny("yes", true).Dump(), R"({"yes":true,"zero":"0"})");
}

TEST(Json, ACopyIsIndependentAndAPartCanReplaceItsWhole) {
  Json json = Json::Object({{"inner", Json::Object({{"a", 1}, {"b", 2}})}});
  const Json copy = json;
  json = json["inner"];
  EXPECT_EQ(json.Erase("a").Dump(), R"({"b":2})");
  EXPECT_EQ(copy["inner"]["a"].Integer(), 1);
}

TEST(Json, LimitsDepthButNotBracketsInText) {
  EXPECT_TRUE(Json::Parse(R"([["[[\"[["]])", 2));
  EXPECT_FALSE(Json::Parse(R"(["\\", [[]]])", 2));
}

TEST(Json, FindsAFloatAtAnyDepth) {
  EXPECT_TRUE(Json::Parse(R"({"a": [{"b": 1e2}]})")->View().ContainsFloat());
  EXPECT_FALSE(Json::Parse(R"({"a": [{"b": "1.5"}, 2]})")->View().ContainsFloat());
}

TEST(Json, AnErrorDoesNotQuoteTheText) {
  for (const char* text : {R"({"hunter2": })", R"("hunter2)", R"(["hunter2", 1e999])", "\"hunter2\xff\""}) {
    const auto json = Json::Parse(text);
    ASSERT_FALSE(json) << text;
    EXPECT_EQ(json.error().message.find("hunter2"), std::string::npos);
  }
}

}  // namespace
}  // namespace edgejobs
