#include "src/sched/executor.h"

#include "src/sched/groups.h"
#include "src/sched/job.h"

typedef struct {
    tpi_desk *desk;
    const tpi_visit *visits;
    int count;
} errand;

/* The host decides where its threads run, so each takes a lane of the group where it finds itself.
 * Two may share one. */
static void run_task(void *argument, int index) {
    const errand *open = argument;
    const int group = tpi_group_of_caller(open->visits->board->topology);
    tpi_visit visits[TPI_BOARDS];
    int count = 0;
    for (const tpi_visit *visit = open->visits; visit != open->visits + open->count; visit++) {
        if (index < 0 || index >= tpi_visit_team_size(visit)) continue;
        const tpi_crew crew = tpi_board_crew(visit->board, group);
        visits[count] = *visit;
        visits[count++].lane = crew.first + index % tpi_crew_lanes(crew);
    }
    if (count > 0) tpi_job_assist(visits, count, &open->desk->stations[index]);
}

void tpi_executor_run(const tp_executor *executor, tpi_desk *desk, const tpi_visit *visits,
                      int count) {
    int tasks = 0;
    for (int i = 0; i < count; i++) {
        if (tpi_visit_team_size(&visits[i]) > tasks) tasks = tpi_visit_team_size(&visits[i]);
    }
    executor->parallel_for(executor->context, tasks, run_task, &(errand){desk, visits, count});
}
