// plan_time FILE ROUNDS [OPTION VALUE]...: the median seconds that a plan of a saved machine takes.
#include <algorithm>
#include <berth/berth.hpp>
#include <chrono>
#include <iostream>

int main(int count, char** arguments) try {
  const std::vector<std::string> words(arguments + 1, arguments + count);
  const auto topology = berth::Topology::load(words.at(0));
  berth::Options options;
  for (std::size_t at = 2; at < words.size(); at += 2) options.set(words[at], words.at(at + 1));

  std::vector<double> seconds(std::stoul(words.at(1)));
  int ranks = 0;
  for (double& taken : seconds) {
    const auto began = std::chrono::steady_clock::now();
    ranks = topology.plan(options).ranks();
    taken = std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();
  }
  std::sort(seconds.begin(), seconds.end());
  std::cout << ranks << ' ' << seconds.at(seconds.size() / 2) << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << "plan_time: " << error.what() << '\n';
  return 1;
}
