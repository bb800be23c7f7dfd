from workbook_templates.kit.course import Course, Question


def add_exercises(course: Course) -> None:
    course.add_exercise(
        "advanced",
        "Who rated the essay?",
        "Made-up measures in logits. A criterion is met or not, and the log odds of meeting it are the "
        "student's measure less the rater's severity and the criterion's difficulty.",
        [
            ["Element", "measure"],
            ["Student", 0.8],
            ["Severe rater", 0.6],
            ["Lenient rater", -0.6],
            ["Criterion", 0.3],
        ],
        Question(
            "What is the student's chance with the severe rater?",
            "=1/(1+EXP(B6+B8-B5))",
            "The log odds are -0.1.",
        ),
        Question(
            "And with the lenient rater?", "=1/(1+EXP(B7+B8-B5))", "A negative severity raises the log odds."
        ),
        Question(
            "What is the fair chance, with an average rater?", "=1/(1+EXP(B8-B5))", "The raters' mean is 0."
        ),
    )
