/* One feature of MPI that needs the launcher's help, named by the first argument. Each rank prints
 * a line if it works. */
#include <arpa/inet.h>
#include <mpi.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static int rank, size;

static void expect(int holds, const char* what) {
  if (holds) return;
  fprintf(stderr, "rank %d: not so: %s\n", rank, what);
  MPI_Abort(MPI_COMM_WORLD, 3);
}

static int sum_of_ranks(MPI_Comm among) {
  int sum = 0;
  MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, among);
  return sum;
}

static int attribute(int key) {
  int *value, found;
  MPI_Comm_get_attr(MPI_COMM_WORLD, key, &value, &found);
  return found ? *value : -1;
}

#ifdef MPI_SESSION_NULL
static void use_session(void) {
  MPI_Session session;
  MPI_Group group;
  MPI_Comm world;
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
  MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
  MPI_Comm_create_from_group(group, "features", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &world);
  MPI_Comm_rank(world, &rank);
  MPI_Comm_size(world, &size);
  printf("%d of %d sum %d\n", rank, size, sum_of_ranks(world));
  MPI_Group_free(&group);
  MPI_Comm_free(&world);
  MPI_Session_finalize(&session);
}
#endif

/* The first rank publishes a name, which the others find until it is withdrawn. */
static void use_names(void) {
  char port[MPI_MAX_PORT_NAME] = "a-port", found[MPI_MAX_PORT_NAME] = "";
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  if (rank == 0) expect(MPI_Publish_name("service", MPI_INFO_NULL, port) == 0, "it is published");
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Lookup_name("service", MPI_INFO_NULL, found);
  expect(strcmp(found, port) == 0, "the name is found");
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) expect(MPI_Unpublish_name("service", MPI_INFO_NULL, port) == 0, "it is withdrawn");
  MPI_Barrier(MPI_COMM_WORLD);
  expect(MPI_Lookup_name("service", MPI_INFO_NULL, found) != 0, "the name is gone");
}

/* The two halves of the world find each other again through a port. */
static void use_port(void) {
  const int upper = rank >= size / 2;
  char port[MPI_MAX_PORT_NAME] = "";
  MPI_Comm half, both;
  MPI_Comm_split(MPI_COMM_WORLD, upper, rank, &half);
  if (rank == 0) MPI_Open_port(MPI_INFO_NULL, port);
  MPI_Bcast(port, sizeof port, MPI_CHAR, 0, MPI_COMM_WORLD);
  (upper ? MPI_Comm_connect : MPI_Comm_accept)(port, MPI_INFO_NULL, 0, half, &both);
  expect(sum_of_ranks(both) + sum_of_ranks(half) == size * (size - 1) / 2, "the halves meet");
  MPI_Comm_disconnect(&both);
  if (rank == 0) MPI_Close_port(port);
}

/* The first and the last rank join over a socket of their own. */
static void use_socket(void) {
  struct sockaddr_in address = {.sin_family = AF_INET};
  socklen_t length = sizeof address;
  char host[256] = "";
  int fd = socket(AF_INET, SOCK_STREAM, 0);
  if (rank == 0) {
    expect(bind(fd, (void*)&address, length) == 0 && listen(fd, 1) == 0, "it listens");
    getsockname(fd, (void*)&address, &length);
    gethostname(host, sizeof host - 1);
  }
  MPI_Bcast(&address, sizeof address, MPI_BYTE, 0, MPI_COMM_WORLD);
  MPI_Bcast(host, sizeof host, MPI_CHAR, 0, MPI_COMM_WORLD);
  if (rank == 0) {
    fd = accept(fd, NULL, NULL);
  } else if (rank == size - 1) {
    const struct hostent* entry = gethostbyname(host);
    address.sin_addr.s_addr = entry ? *(in_addr_t*)entry->h_addr : htonl(INADDR_LOOPBACK);
    expect(connect(fd, (void*)&address, length) == 0, "it connects");
  } else {
    return;
  }
  MPI_Comm pair;
  MPI_Comm_join(fd, &pair);
  expect(sum_of_ranks(pair) == size - 1 - rank, "the two meet");
  MPI_Comm_disconnect(&pair);
}

int main(int count, char** words) {
  const char* feature = words[1];
  setvbuf(stdout, NULL, _IOLBF, 0);
#ifdef MPI_SESSION_NULL
  if (strcmp(feature, "session") == 0) return use_session(), 0;
#endif
  MPI_Init(&count, &words);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (strcmp(feature, "names") == 0) {
    use_names();
  } else if (strcmp(feature, "port") == 0) {
    use_port();
  } else if (strcmp(feature, "join") == 0) {
    use_socket();
  } else if (strcmp(feature, "universe") == 0) {
    const int universe = attribute(MPI_UNIVERSE_SIZE);
    expect(universe == -1 || universe >= size, "the universe holds the world");
  } else if (strcmp(feature, "program") == 0) {
    expect(attribute(MPI_APPNUM) == atoi(words[2]), "MPI_APPNUM counts the programs");
  } else if (strcmp(feature, "bad-rank") == 0) {
    if (rank == size - 1) MPI_Send(&rank, 1, MPI_INT, 99, 0, MPI_COMM_WORLD);
  } else if (strcmp(feature, "spawn") == 0) {
    MPI_Comm children;
    MPI_Comm_spawn("true", MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &children,
                   MPI_ERRCODES_IGNORE);
  } else {
    expect(0, "there is such a feature");
  }
  const int sum = sum_of_ranks(MPI_COMM_WORLD);
  printf("%d of %d sum %d\n", rank, size, sum);
  return MPI_Finalize();
}
