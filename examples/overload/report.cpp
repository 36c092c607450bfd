#include "report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>

namespace overload {
namespace {

constexpr int panel_height = 240;
constexpr std::array colours{"#999999", "#d55e00", "#0072b2"};

std::string label(double x, double y, std::string_view words, std::string_view style = "") {
  return fmt::format("<text x='{:.0f}' y='{:.0f}' {}>{}</text>\n", x, y, style, words);
}

double highest(const panel& shown) {
  double top = 1;
  for (const series& one : shown.data) {
    for (const double value : one.values) top = std::max(top, value);
  }
  return top;
}

/// 1, 2 or 5 times a power of ten, that divides `range` into five parts or fewer.
double tick_for(double range) {
  const double unit = std::pow(10, std::floor(std::log10(range / 5)));
  for (const double factor : {1, 2, 5}) {
    if (5 * factor * unit >= range) return factor * unit;
  }
  return 10 * unit;
}

std::string lines(const panel& shown) {
  const double tick = tick_for(highest(shown));
  const int ticks = static_cast<int>(std::ceil(highest(shown) / tick));
  const auto seconds = static_cast<double>(shown.data.front().values.size());
  const auto x = [&](double second) { return 60 + 500 * second / seconds; };
  const auto y = [&](double value) { return 205 - 165 * value / (ticks * tick); };

  std::string svg;
  for (int row = 0; row <= ticks; ++row) {
    svg += fmt::format("<path d='M60 {:.0f}h500' stroke='#e4e4e4'/>\n", y(row * tick));
    svg += label(54, y(row * tick) + 4, fmt::format("{:g}", row * tick), "text-anchor='end'");
  }
  for (int column = 0; column * tick_for(seconds) <= seconds; ++column) {
    const double second = column * tick_for(seconds);
    svg += label(x(second), 223, fmt::format("{:g} s", second), "text-anchor='middle'");
  }
  std::size_t index = 0;
  for (const series& line : shown.data) {
    const char* colour = ++index == shown.data.size() ? colours.back() : colours.at(index - 1);
    svg += fmt::format("<polyline fill='none' stroke-width='2' stroke='{}' points='", colour);
    double second = -0.5;
    for (const double value : line.values) svg += fmt::format("{:.0f},{:.0f} ", x(second += 1), y(value));
    svg += "'/>\n";
    svg += label(572, 30 + 20 * static_cast<double>(index), line.name, fmt::format("fill='{}'", colour));
  }
  return svg;
}

std::string bars(const panel& shown) {
  const double pitch = 195 / static_cast<double>(shown.data.size());
  std::string svg;
  double y = 36;
  for (const series& bar : shown.data) {
    const double width = 480 * bar.values.front() / highest(shown);
    svg += label(154, y + 12, bar.name, "text-anchor='end'");
    svg += fmt::format("<rect x='160' y='{:.0f}' width='{:.0f}' height='15' fill='{}'/>\n", y, width,
                       colours.back());
    svg += label(166 + width, y + 12, fmt::format("{:.0f}", bar.values.front()));
    y += pitch;
  }
  return svg;
}

void draw(report& out, std::string_view file, const std::vector<panel>& panels,
          std::string (*plot)(const panel&)) {
  std::string svg = fmt::format(
      "<svg xmlns='http://www.w3.org/2000/svg' width='720' height='{0}' font-family='sans-serif' "
      "font-size='13'>\n<rect width='720' height='{0}' fill='white'/>\n",
      panel_height * panels.size());
  int top = 0;
  for (const panel& shown : panels) {
    svg += fmt::format("<g transform='translate(0 {})'>\n{}{}</g>\n", top,
                       label(16, 22, shown.title, "font-weight='bold'"), plot(shown));
    top += panel_height;
  }
  svg += "</svg>\n";

  const std::string path = fmt::format("{}/{}", out.folder, file);
  std::FILE* stream = std::fopen(path.c_str(), "w");
  const bool written = stream != nullptr && std::fputs(svg.c_str(), stream) >= 0;
  if (stream != nullptr && std::fclose(stream) == 0 && written) return;
  fmt::print("MISSED: could not write {}\n", path);
  ++out.misses;
}

void judge(report& out, bool met, std::string_view what, double measured, std::string_view bound,
           double target) {
  fmt::print("{}: {}: {:.2f} (at {} {:g})\n", met ? "met" : "MISSED", what, measured, bound, target);
  if (!met) ++out.misses;
}

}  // namespace

void report::at_most(std::string_view what, double measured, double target) {
  judge(*this, measured <= target, what, measured, "most", target);
}

void report::at_least(std::string_view what, double measured, double target) {
  judge(*this, measured >= target, what, measured, "least", target);
}

void report::draw_lines(std::string_view file, const std::vector<panel>& panels) {
  draw(*this, file, panels, lines);
}

void report::draw_bars(std::string_view file, const std::vector<panel>& panels) {
  draw(*this, file, panels, bars);
}

}  // namespace overload
