#ifndef KILN_VERIFY_ACCURACY_CLASS_CHECKS_H_
#define KILN_VERIFY_ACCURACY_CLASS_CHECKS_H_

#include "verify/accuracy/checks.h"

// The checks of JudgeAccuracy that test each class or size. Each test's
// significance level is divided by their number (Bonferroni), so a model with
// 1000 classes is no likelier to fail by chance than one with 2.
namespace kiln {

// Fails if renaming classes would clearly correct the candidate's predictions.
AccuracyCheck JudgeClassPairing(const AccuracyDetails& details);

// Each fails if a subset clearly loses over `max_drop` of its reference score.
AccuracyCheck JudgeClassDrops(const AccuracyDetails& details, double max_drop);
AccuracyCheck JudgeSizeDrops(const AccuracyDetails& details, double max_drop);

}  // namespace kiln

#endif  // KILN_VERIFY_ACCURACY_CLASS_CHECKS_H_
