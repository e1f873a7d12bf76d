#include "machine/xml.hpp"

#include <fmt/core.h>

#include <boost/property_tree/ptree.hpp>
#include <boost/property_tree/xml_parser.hpp>
#include <sstream>

#include "base/error.hpp"
#include "base/text.hpp"

namespace berth {
namespace {

namespace tree = boost::property_tree;

constexpr int max_depth = 200;
constexpr std::size_t max_nodes = 500'000;
constexpr auto not_found = std::string_view::npos;

/// Where the start tag at `at` ends. It reads names and quotes just as the parser does.
std::size_t end_of_tag(std::string_view text, std::size_t at, std::size_t& attributes) {
  at = text.find_first_of(" \t\r\n/>?", at);
  while ((at = text.find_first_of("=>", at)) != not_found && text[at] == '=') {
    ++attributes;
    at = text.find_first_of("\"'", at);
    if (at != not_found) at = text.find(text[at], at + 1);
  }
  return at;
}

/// The parser recurses and keeps all that it reads, so a file must be refused before it can exhaust
/// the stack or the memory.
void check_extent(std::string_view text, const std::string& path) {
  int depth = 0;
  std::size_t nodes = 0;
  for (std::size_t at = 0; (at = text.find('<', at)) != not_found;) {
    const std::string_view tag = text.substr(at);
    if (tag.starts_with("</")) {
      depth = std::max(0, depth - 1);
      at = text.find('>', at);
      continue;
    }
    if (tag.starts_with("<!--")) {
      at = text.find("-->", at + 4);
    } else if (tag.starts_with("<![CDATA[")) {
      at = text.find("]]>", at);
    } else if (tag.starts_with("<?")) {
      at = text.find("?>", at + 2);
    } else if (tag.starts_with("<!")) {
      at = text.find_first_of("[>", at);
      if (at != not_found && text[at] == '[') {
        throw Error(fmt::format("{}: it declares entities, which berth does not expand.", path),
                    "Expand them with: xmllint --noent --dropdtd");
      }
    } else {
      at = end_of_tag(text, at, nodes);
      if (at != not_found && text[at - 1] != '/' && ++depth > max_depth) {
        throw Error(fmt::format("{}: elements are nested more than {} deep.", path, max_depth));
      }
    }
    if (++nodes > max_nodes) {
      throw Error(fmt::format("{}: it has more than the limit of {} elements and attributes.", path,
                              max_nodes));
    }
  }
}

XmlElement convert(const std::string& name, const tree::ptree& node) {
  XmlElement element{.name = name, .text = trim(node.data()).empty() ? "" : node.data()};
  for (const auto& [key, child] : node) {
    if (key != "<xmlattr>") {
      element.children.push_back(convert(key, child));
      continue;
    }
    for (const auto& [attribute, value] : child) {
      element.attributes.emplace_back(attribute, value.data());
    }
  }
  return element;
}

void write_escaped(std::string_view text, std::string& out) {
  constexpr std::string_view special = "<>&\"\n\t";
  constexpr std::array entities{"&lt;", "&gt;", "&amp;", "&quot;", "&#10;", "&#9;"};
  for (const char letter : text) {
    const std::size_t which = special.find(letter);
    if (which == std::string_view::npos) {
      out += letter;
    } else {
      out += entities.at(which);
    }
  }
}

void write_element(const XmlElement& element, std::string& out) {
  out.append("<").append(element.name);
  for (const auto& [key, value] : element.attributes) {
    out.append(" ").append(key).append("=\"");
    write_escaped(value, out);
    out += '"';
  }
  if (element.children.empty() && element.text.empty()) {
    out += "/>\n";
    return;
  }
  out += element.children.empty() ? ">" : ">\n";
  if (element.children.empty()) write_escaped(element.text, out);
  for (const XmlElement& child : element.children) write_element(child, out);
  out.append("</").append(element.name).append(">\n");
}

}  // namespace

std::string XmlElement::attribute(std::string_view key) const {
  for (const auto& [each, value] : attributes) {
    if (each == key) return value;
  }
  return "";
}

XmlElement parse_xml(const std::string& text, const std::string& path) {
  check_extent(text, path);
  tree::ptree document;
  try {
    std::istringstream stream(text);
    tree::read_xml(stream, document, tree::xml_parser::no_comments);
  } catch (const tree::xml_parser_error& error) {
    throw Error(
        fmt::format("{}:{}: this is not well-formed XML: {}.", path, error.line(), error.message()),
        "If it was copied or pasted, check that all of it arrived.");
  }
  if (document.empty()) throw Error(fmt::format("{}: there is no XML element in it.", path));
  return convert(document.front().first, document.front().second);
}

std::string write_xml(const XmlElement& root) {
  std::string out = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n";
  write_element(root, out);
  return out;
}

}  // namespace berth
