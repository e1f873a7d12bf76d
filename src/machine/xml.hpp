#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace berth {

/// An XML element, without the comments and declarations around it.
struct XmlElement {
  std::string name;
  std::vector<std::pair<std::string, std::string>> attributes;
  std::string text;
  std::vector<XmlElement> children;

  /// The value of an attribute; empty if there is none.
  [[nodiscard]] std::string attribute(std::string_view key) const;
};

/// The document's root element. Throws an Error that names `path` and the line.
XmlElement parse_xml(const std::string& text, const std::string& path);

/// The element in the narrow form of XML that hwloc's built-in parser reads whole.
std::string write_xml(const XmlElement& root);

}  // namespace berth
