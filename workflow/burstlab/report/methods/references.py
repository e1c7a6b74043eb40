"""The works that the methods may cite, by what stands in the text."""

XIE = "Xie et al. 2020"
LOCKWOOD = "Lockwood et al. 2018"
CARNS = "Carns et al. 2011"
BENJAMINI = "Benjamini and Hochberg 1995"
EFRON = "Efron and Tibshirani 1993"
HUBER = "Huber 1964"
KAPLAN = "Kaplan and Meier 1958"
KILLICK = "Killick et al. 2012"
KORN = "Korn and Graubard 1998"
TRUONG = "Truong et al. 2020"
WELCH = "Welch 1947"

_JASA = "Journal of the American Statistical Association"
_WORKS = {
    BENJAMINI: "Y. Benjamini and Y. Hochberg. Controlling the false discovery rate: a practical "
    "and powerful approach to multiple testing. *Journal of the Royal Statistical Society, Series "
    "B* 57(1), 289-300, 1995.",
    CARNS: "P. Carns, K. Harms, W. Allcock, C. Bacon, S. Lang, R. Latham and R. Ross. "
    "Understanding and improving computational science storage access through continuous "
    "characterization. *ACM Transactions on Storage* 7(3), article 8, 2011. "
    "doi:10.1145/2027066.2027068",
    EFRON: "B. Efron and R. J. Tibshirani. *An Introduction to the Bootstrap*. Chapman & Hall, "
    "1993.",
    HUBER: "P. J. Huber. Robust estimation of a location parameter. *The Annals of Mathematical "
    "Statistics* 35(1), 73-101, 1964. doi:10.1214/aoms/1177703732",
    KAPLAN: "E. L. Kaplan and P. Meier. Nonparametric estimation from incomplete observations. "
    f"*{_JASA}* 53(282), 457-481, 1958. doi:10.1080/01621459.1958.10501452",
    KILLICK: "R. Killick, P. Fearnhead and I. A. Eckley. Optimal detection of changepoints with a "
    f"linear computational cost. *{_JASA}* 107(500), 1590-1598, 2012. "
    "doi:10.1080/01621459.2012.737745",
    KORN: "E. L. Korn and B. I. Graubard. Confidence intervals for proportions with small expected "
    "number of positive counts estimated from survey data. *Survey Methodology* 24(2), 193-201, "
    "1998.",
    LOCKWOOD: "G. K. Lockwood, S. Snyder, T. Wang, S. Byna, P. Carns and N. J. Wright. A year in "
    "the life of a parallel file system. *SC18: International Conference for High Performance "
    "Computing, Networking, Storage and Analysis*, 2018. doi:10.1109/SC.2018.00077",
    TRUONG: "C. Truong, L. Oudre and N. Vayatis. Selective review of offline change point "
    "detection methods. *Signal Processing* 167, 107299, 2020. doi:10.1016/j.sigpro.2019.107299",
    WELCH: "B. L. Welch. The generalization of 'Student's' problem when several different "
    "population variances are involved. *Biometrika* 34(1-2), 28-35, 1947. "
    "doi:10.1093/biomet/34.1-2.28",
    XIE: "B. Xie, S. Oral, C. Zimmer, J. Y. Choi, D. Dillow, S. Klasky, J. Lofstead, N. "
    "Podhorszki and J. S. Chase. Characterizing output bottlenecks of a production supercomputer: "
    "analysis and implications. *ACM Transactions on Storage* 15(4), article 26, 2020. "
    "doi:10.1145/3335205",
}


def cited_in(text: str) -> list[str]:
    return [f"- {work}" for citation, work in _WORKS.items() if citation in text]
