// Shows what is wrong with an application, and then rewinds it to its stream's oldest record.
#include <iostream>

#include <tailrace/admin.hpp>

int main(int argc, char** argv) try {
  if (argc != 3) throw std::invalid_argument("usage: rewind APPLICATION BACKUP");
  const tailrace::admin::Application application({.name = argv[1]});
  for (const tailrace::admin::Problem& problem : application.status().problems)
    std::cout << "problem: " << name_of(problem.kind) << '\n';

  tailrace::admin::CheckpointPlan plan = application.plan_reset({.to = tailrace::Start::oldest()});
  for (const tailrace::admin::CheckpointChange& change : plan.changes())
    std::cout << change.lease_key << ": " << change.note << '\n';
  // Tailrace workers can keep running. This throws, and changes nothing, if a Java worker is.
  if (const auto backup = plan.apply(argv[2])) std::cout << "backup: " << *backup << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
