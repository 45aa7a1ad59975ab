#ifndef KILN_FARM_REPORT_CHART_H_
#define KILN_FARM_REPORT_CHART_H_

#include <array>
#include <string>
#include <vector>

// Plots, as what chart.html needs to draw them.
namespace kiln::farm {

// Positions are percentages of the plot, from its top left corner.
struct Mark {
  double at = 0;
  std::string label;
};

struct Shade {
  double at = 0;
  double width = 0;
  // Its class in the style sheet.
  std::string kind;
};

struct Series {
  std::string name;
  // Its classes in the style sheet.
  std::string style;
  // An SVG path in a 1000 by 100 box.
  std::string path;
};

struct Chart {
  std::string title;
  std::vector<Mark> levels;
  std::vector<Mark> ticks;
  std::vector<Series> series;
  std::vector<Shade> shades;
  std::vector<Mark> events;
};

// Maps values to a share of a plot's side, and labels round ones.
class Scale {
 public:
  static Scale FromZero(double low, double high);
  // Around the values, and at least `least_span` wide.
  static Scale Around(double low, double high, double least_span);
  // The values must be above zero.
  static Scale Logarithmic(double low, double high);
  static Scale Time(double end_s);

  // In percent from the left, and from the top.
  double X(double value) const;
  double Y(double value) const { return 100 - X(value); }
  std::vector<Mark> Ticks() const;
  std::vector<Mark> Levels() const;

 private:
  bool logarithmic_ = false;
  double low_ = 0;
  double high_ = 1;
  double step_ = 1;
  double unit_ = 1;
  const char* suffix_ = "";
};

// A value that holds from one x to another.
struct Stretch {
  double from = 0;
  double to = 0;
  double value = 0;
};

// Level lines, joined where stretches are within `join` of each other.
std::string StepPath(const std::vector<Stretch>& stretches, const Scale& x,
                     const Scale& y, double join);

// The area between two lists of the same stretches.
std::string BandPath(const std::vector<Stretch>& lower,
                     const std::vector<Stretch>& upper, const Scale& x,
                     const Scale& y);

std::string DotPath(const std::vector<std::array<double, 2>>& points,
                    const Scale& x, const Scale& y);

}  // namespace kiln::farm

#endif  // KILN_FARM_REPORT_CHART_H_
