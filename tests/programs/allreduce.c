/* Prints "rank R of N sum S node L", where L is how many ranks share this one's node.
 * With the argument "abort" the last rank aborts, with "leave" it skips MPI_Finalize, and with
 * "die" it is killed. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char** argv) {
  int rank = 0;
  int size = 0;
  int sum = 0;
  int local = 0;
  const char* mode = argc > 1 ? argv[1] : "";
  MPI_Comm node;

  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (rank == size - 1 && strcmp(mode, "abort") == 0) MPI_Abort(MPI_COMM_WORLD, 9);
  if (rank == size - 1 && strcmp(mode, "leave") == 0) return 0;
  if (rank == size - 1 && strcmp(mode, "die") == 0) raise(SIGKILL);

  const int own = rank + 1;
  MPI_Allreduce(&own, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
  MPI_Comm_size(node, &local);
  MPI_Comm_free(&node);
  printf("rank %d of %d sum %d node %d\n", rank, size, sum, local);
  fflush(stdout);
  MPI_Finalize();
  return 0;
}
