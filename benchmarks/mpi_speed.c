/* Prints the seconds for a million one-way messages of a byte, and for a thousand all-reduces of 1
 * MiB. It takes 2 ranks. */
#include <mpi.h>
#include <stdio.h>

static float numbers[1 << 18];

int main(void) {
  int rank = 0;
  char byte = 0;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Barrier(MPI_COMM_WORLD);
  const double began = MPI_Wtime();
  for (int message = 0; message < 1000000; ++message) {
    if (message % 2 == rank) {
      MPI_Send(&byte, 1, MPI_CHAR, 1 - rank, 0, MPI_COMM_WORLD);
    } else {
      MPI_Recv(&byte, 1, MPI_CHAR, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
  }
  const double sent = MPI_Wtime();
  for (int round = 0; round < 1000; ++round)
    MPI_Allreduce(MPI_IN_PLACE, numbers, 1 << 18, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 0) printf("%f %f\n", sent - began, MPI_Wtime() - sent);
  return MPI_Finalize();
}
