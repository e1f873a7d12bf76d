/* Each rank puts a value with Slurm's PMI-2 client library, and gets its neighbour's. */
#include <slurm/pmi2.h>
#include <stdio.h>

int main(void) {
  int spawned = 0;
  int size = 0;
  int rank = 0;
  int application = 0;
  int length = 0;
  int found = 0;
  char key[32];
  char value[64];
  char mapping[64];

  if (PMI2_Init(&spawned, &size, &rank, &application) != PMI2_SUCCESS) return 1;
  snprintf(key, sizeof key, "key%d", rank);
  snprintf(value, sizeof value, "a=b;%d", rank);
  if (PMI2_KVS_Put(key, value) != PMI2_SUCCESS || PMI2_KVS_Fence() != PMI2_SUCCESS) return 2;
  snprintf(key, sizeof key, "key%d", (rank + 1) % size);
  if (PMI2_KVS_Get(NULL, PMI2_ID_NULL, key, value, sizeof value, &length) != PMI2_SUCCESS) return 3;
  if (PMI2_Info_GetJobAttr("PMI_process_mapping", mapping, sizeof mapping, &found) != 0) return 4;
  printf("%d of %d got %s on %s\n", rank, size, value, found ? mapping : "nothing");
  return PMI2_Finalize();
}
